/* The C interface, for C99 and later. Link roofline::c, or use `pkg-config roofline-c`. docs/c.md has examples.
 *
 * A function that can fail returns ROOFLINE_OK or the kind of error, and then leaves its results as they were. Nothing
 * throws. Several threads may call at once, but a graph must be used by one at a time. */
#ifndef ROOFLINE_ROOFLINE_H
#define ROOFLINE_ROOFLINE_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum roofline_status {
  ROOFLINE_OK,
  ROOFLINE_INVALID_OP,
  ROOFLINE_INVALID_DEVICE,
  ROOFLINE_UNKNOWN_DEVICE,
  ROOFLINE_UNSUPPORTED,
  ROOFLINE_BAD_INPUT,
  ROOFLINE_OUT_OF_MEMORY
} roofline_status;

/* The message of this thread's last error. It lasts until the next one. */
const char* roofline_last_error(void);

typedef struct roofline_device roofline_device;
typedef struct roofline_op roofline_op;
typedef struct roofline_graph roofline_graph;

/* The id of a built-in device, or NULL past the last. */
const char* roofline_catalog_id(size_t index);

/* From a catalog name, a driver's name or a device file. Each `free` function also takes NULL. */
roofline_status roofline_device_create(const char* name, roofline_device** device);
void roofline_device_free(roofline_device* device);

/* As the command takes them: the kind "gemm", and the fields "m=8 n=4096 k=4096 dtype=fp16 timing=graph". */
roofline_status roofline_op_create(const char* kind, const char* fields, roofline_op** op);
void roofline_op_free(roofline_op* op);

/* The strings in these two are never freed. */
typedef struct roofline_placement {
  const char* bound; /* "compute", "memory", "link" or "none" */
  double floor_us;
  double flops;
  double bytes;
  double ridge_point;
} roofline_placement;

typedef struct roofline_prediction {
  double predicted_us;
  double low_us; /* up to high_us, the range should hold 80% of real timings */
  double high_us;
  const char* limiter;
  int calibrated;
} roofline_prediction;

roofline_status roofline_place(const roofline_device* device, const roofline_op* op, roofline_placement* placement);
roofline_status roofline_predict(const roofline_device* device, const roofline_op* op, roofline_prediction* prediction);

/* Describing a step. These are the functions of docs/graphs.md. An op's id is the tensor that it was given as its
 * result. Operands that do not match are reported by the functions that use the graph. */

roofline_status roofline_graph_create(roofline_graph** graph);
void roofline_graph_free(roofline_graph* graph);

/* A tensor that no op of the graph writes. One that is resident lives throughout, as a weight does. */
roofline_status roofline_graph_input(roofline_graph* graph, const char* name, double bytes, int resident,
                                     int needs_gradient, size_t* tensor);

/* The same, with a shape and a dtype such as "bf16". */
roofline_status roofline_graph_shaped_input(roofline_graph* graph, const char* name, const int64_t* shape, size_t rank,
                                            const char* dtype, int resident, int needs_gradient, size_t* tensor);

/* Appends a copy of the op, and gives its result. The tensors fill its operands in order, and it gets its own weights
 * unless they are among them. The wiring is the graph's, so an op that sets gpus_per_node, network or fabric is
 * refused. */
roofline_status roofline_graph_add(roofline_graph* graph, const char* name, const roofline_op* op, const size_t* reads,
                                   size_t read_count, size_t* result);

/* The same, with the name of each tensor's operand, such as "bias". One that is NULL goes by its position. */
roofline_status roofline_graph_add_named(roofline_graph* graph, const char* name, const roofline_op* op,
                                         const char* const* operands, const size_t* reads, size_t read_count,
                                         size_t* result);

/* Gives the last op one more result. */
roofline_status roofline_graph_add_result(roofline_graph* graph, const char* name, double bytes, size_t* result);

/* For the result of a custom op, which is otherwise taken to be half of its bytes. */
roofline_status roofline_graph_set_bytes(roofline_graph* graph, size_t tensor, double bytes);

/* The same memory in another shape; a part that no other slice has; and the same tensor without its gradient. */
roofline_status roofline_graph_view(roofline_graph* graph, const char* name, size_t tensor, const int64_t* shape,
                                    size_t rank, size_t* view);
roofline_status roofline_graph_slice(roofline_graph* graph, const char* name, size_t tensor, double bytes,
                                     size_t* slice);
roofline_status roofline_graph_detach(roofline_graph* graph, size_t tensor, size_t* detached);

/* Says that `result` is written over another tensor. */
roofline_status roofline_graph_in_place(roofline_graph* graph, size_t result, size_t overwritten);

/* The ops between these two calls lead from `input` to `output`. They run `times` times, each on the output of the time
 * before, and each with its own copy of what was declared between the calls. Blocks may be nested. */
roofline_status roofline_graph_begin_block(roofline_graph* graph);
roofline_status roofline_graph_end_block(roofline_graph* graph, size_t input, size_t output, int64_t times,
                                         size_t* last_output);

/* Appends the backward pass: of each result that nothing reads, or of the given losses. */
roofline_status roofline_graph_add_backward(roofline_graph* graph);
roofline_status roofline_graph_add_backward_from(roofline_graph* graph, const size_t* losses, size_t count);

/* Appends AdamW, whose two moments have this dtype, such as "fp32". */
roofline_status roofline_graph_add_weight_update(roofline_graph* graph, const char* state_dtype, int master_weights);

/* Makes it one rank's step. `zero` is ZeRO's stage, from 0 to 3. PyTorch's buckets have 25 MiB. */
roofline_status roofline_graph_add_data_parallel(roofline_graph* graph, int64_t ranks, int zero, double bucket_bytes);

/* The fused kernels that the caller has, such as "gemm + gelu". NULL, the default, allows any. */
roofline_status roofline_graph_set_kernels(roofline_graph* graph, const char* const* kernels, size_t count);

/* For collectives and transfers. `network` is, for example, "infiniband:400". 0 and NULL select the defaults. */
roofline_status roofline_graph_set_wiring(roofline_graph* graph, int gpus_per_node, const char* network);

/* Reading a graph. */

#define ROOFLINE_NONE SIZE_MAX

typedef struct roofline_field {
  const char* name;
  double number;    /* 0 or 1 for a flag; NaN if it has none */
  const char* word; /* of a dtype, a choice or an extent; otherwise NULL */
} roofline_field;

/* An op, with its fields as in docs/ops.md. */
typedef struct roofline_call {
  const char* name;
  const char* kind;
  const roofline_field* fields;
  size_t field_count;
  double count; /* how often it runs */
} roofline_call;

typedef enum roofline_role {
  ROOFLINE_ROLE_FORWARD,
  ROOFLINE_ROLE_RECOMPUTE, /* of a forward op, for the backward pass */
  ROOFLINE_ROLE_BACKWARD,
  ROOFLINE_ROLE_GRADIENT_SUM,
  ROOFLINE_ROLE_CAST
} roofline_role;

/* What a node does, in the caller's ids: a pass of an op, or the sum of a tensor's gradients, or its cast. */
typedef struct roofline_origin {
  size_t id; /* ROOFLINE_NONE for a node that comes from no op of the caller's */
  roofline_role role;
} roofline_origin;

/* One kernel, collective or copy. The kind of a fused kernel is "custom", and its `parts` are its ops. So is the kind
 * of a node without work, which only marks when a tensor appears, is waited for or is freed. */
typedef struct roofline_node {
  roofline_call call;
  roofline_origin origin;
  const char* pass;   /* "forward", "recompute", "backward" or "update" */
  const char* stream; /* "compute", "communication", "to_host" or "from_host" */
  size_t device;
  const size_t* reads;
  size_t read_count;
  const size_t* writes;
  size_t write_count;
  const struct roofline_node* parts; /* of a fused kernel */
  size_t part_count;
} roofline_node;

typedef struct roofline_tensor {
  const char* name;
  double bytes;
  const char* dtype; /* NULL if it is not known */
  const int64_t* shape;
  size_t rank;
  int resident;
  /* The next four may be ROOFLINE_NONE. */
  size_t base; /* whose memory it shares */
  size_t gradient;
  size_t copy_of;   /* the original, if this is recomputed, fetched from the host or gathered */
  size_t first_run; /* in a later run of a repeated block: the id that the caller was given in the first run */
  size_t run;       /* the number of that run, from 0 */
} roofline_tensor;

typedef struct roofline_contents {
  const roofline_node* nodes; /* in the order of launch */
  size_t node_count;
  const roofline_tensor* tensors;
  size_t tensor_count;
} roofline_contents;

/* They last until the graph is next changed, asked for its contents, or freed. */
roofline_status roofline_graph_contents(roofline_graph* graph, roofline_contents* contents);

/* Planning a step. */

typedef struct roofline_step {
  double time_us;
  double exposed_us; /* in which compute waits for communication or copies */
  double peak_bytes;
} roofline_step;

roofline_status roofline_graph_step(const roofline_graph* graph, const roofline_device* device, roofline_step* step);

typedef struct roofline_hint {
  const char* kind;
  const char* change;
  const char* reason;
  const size_t* ops; /* the graph's ops, counted from 0 in their order */
  const char* const* op_names;
  size_t op_count;
  double before_us;
  double after_us;
  int changes_results;
} roofline_hint;

/* Most time saved first. They last until the graph is next changed, asked for hints, or freed. */
roofline_status roofline_graph_hints(roofline_graph* graph, const roofline_device* device, const roofline_hint** hints,
                                     size_t* count);

typedef struct roofline_tensor_change {
  size_t tensor;
  double bytes;      /* that the changed ops read or write */
  const char* dtype; /* NULL if it stays */
  int is_cast;       /* the other ops keep the tensor as it is, and a cast stands between */
} roofline_tensor_change;

/* What a program must do to apply a hint. */
typedef struct roofline_action {
  const roofline_origin* origins; /* of the hint's ops */
  size_t origin_count;
  const char* kernel;               /* the fused kernel that replaces them, or "" */
  const roofline_call* replacement; /* otherwise one for each op, and then any casts */
  size_t replacement_count;
  const roofline_tensor_change* tensors;
  size_t tensor_count;
  size_t launch_before;    /* the given graph's node before which to launch a collective, or ROOFLINE_NONE */
  double added_peak_bytes; /* if it is taken alone; NaN where that was not tried */
  double saved_low_us;     /* from here to `saved_high_us` should hold 80% of real savings */
  double saved_high_us;
} roofline_action;

/* For one of the last hints that were listed. It lasts as long as they do. */
roofline_status roofline_graph_action(const roofline_graph* graph, size_t hint, roofline_action* action);

/* Changes the graph by some of those hints, which must share no op. Its ops are then counted anew. */
roofline_status roofline_graph_take_hints(roofline_graph* graph, const size_t* indices, size_t count);

typedef enum roofline_treatment { ROOFLINE_KEEP, ROOFLINE_RECOMPUTE, ROOFLINE_OFFLOAD } roofline_treatment;

/* Chooses how to fit a training step in `budget_bytes`, and gives that step and the treatment of each of `tensors`. */
roofline_status roofline_graph_fit(const roofline_graph* graph, const roofline_device* device, double budget_bytes,
                                   int may_offload, const size_t* tensors, size_t count, roofline_treatment* treatments,
                                   roofline_step* step);

/* It owns all that it points to, and does not depend on the graph that it was made for. */
typedef struct roofline_plan {
  roofline_step step;
  const roofline_hint* hints; /* in the order in which to apply them */
  const roofline_action* actions;
  size_t hint_count;
  const roofline_treatment* treatments; /* by the id of a tensor of the given graph, and then for any new casts */
  size_t treatment_count;
  const size_t* devices; /* for each node of the given graph; none from roofline_graph_best_step */
  size_t node_count;
  const double* peak_bytes; /* of each device */
  size_t device_count;
  roofline_graph* graph; /* with all of the changes */
} roofline_plan;

/* The fastest step within the budget, from hints, recomputation and offloading together. A negative budget stands for
 * the device's memory. */
roofline_status roofline_graph_best_step(const roofline_graph* graph, const roofline_device* device,
                                         double budget_bytes, int may_offload, int may_change_results,
                                         roofline_plan** plan);

/* A device for each node, within the devices' memory. With several micro-batches, that cuts a pipeline's stages. */
roofline_status roofline_graph_partition(const roofline_graph* graph, const roofline_device* const* devices,
                                         size_t count, int64_t micro_batches, int may_recompute, roofline_plan** plan);

void roofline_plan_free(roofline_plan* plan);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
