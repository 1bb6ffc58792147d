/* Every name that 0.3.0 added to the C interface. Later versions must build this as it is. */
#include <roofline/roofline.h>

typedef char roles_keep_their_values[ROOFLINE_ROLE_FORWARD == 0 && ROOFLINE_ROLE_RECOMPUTE == 1 &&
                                             ROOFLINE_ROLE_BACKWARD == 2 && ROOFLINE_ROLE_GRADIENT_SUM == 3 &&
                                             ROOFLINE_ROLE_CAST == 4
                                         ? 1
                                         : -1];

/* These name each struct's members, and initialise them in their order. */
void pin_contents(const roofline_contents* c) {
  const roofline_node* n = c->nodes;
  const roofline_tensor* t = c->tensors;
  const roofline_field* f = n->call.fields;
  const roofline_role role = n->origin.role;
  const roofline_field field = {f->name, f->number, f->word};
  const roofline_call call = {n->call.name, n->call.kind, &field, n->call.field_count, n->call.count};
  const roofline_origin origin = {n->origin.id, role};
  const roofline_node node = {call,          origin,    n->pass,        n->stream, n->device,    n->reads,
                              n->read_count, n->writes, n->write_count, n->parts,  n->part_count};
  const roofline_tensor tensor = {t->name, t->bytes,    t->dtype,   t->shape,     t->rank, t->resident,
                                  t->base, t->gradient, t->copy_of, t->first_run, t->run};
  const roofline_contents contents = {&node, c->node_count, &tensor, c->tensor_count};
  (void)contents;
}

void pin_plan(const roofline_plan* p) {
  const roofline_action* a = p->actions;
  const roofline_tensor_change* t = a->tensors;
  const roofline_tensor_change change = {t->tensor, t->bytes, t->dtype, t->is_cast};
  const roofline_action action = {a->origins,           a->origin_count, a->kernel,       a->replacement,
                                  a->replacement_count, &change,         a->tensor_count, a->launch_before,
                                  a->added_peak_bytes,  a->saved_low_us, a->saved_high_us};
  const roofline_plan plan = {p->step,       p->hints,           &action,    p->hint_count,
                              p->treatments, p->treatment_count, p->devices, p->node_count,
                              p->peak_bytes, p->device_count,    p->graph};
  (void)plan;
}

static int describes_a_step(roofline_graph* g, const roofline_op* gemm, const roofline_op* gelu) {
  const int64_t shape[] = {8192, 1024};
  const char* const operands[] = {"input"};
  const char* const kernels[] = {"gemm + gelu"};
  size_t x = 0;
  size_t y = 0;
  size_t z = 0;
  size_t other = 0;
  return !roofline_graph_shaped_input(g, "x", shape, 2, "bf16", 0, 1, &x) && !roofline_graph_begin_block(g) &&
         !roofline_graph_add_named(g, "up", gemm, operands, &x, 1, &y) &&
         !roofline_graph_add(g, "gelu", gelu, &y, 1, &y) && !roofline_graph_view(g, "same", y, shape, 2, &y) &&
         !roofline_graph_end_block(g, x, y, 2, &y) && !roofline_graph_add(g, "head", gemm, &y, 1, &z) &&
         !roofline_graph_add_result(g, "extra", 8, &other) && !roofline_graph_set_bytes(g, other, 16) &&
         !roofline_graph_slice(g, "half", other, 8, &other) && !roofline_graph_detach(g, other, &other) &&
         roofline_graph_in_place(g, ROOFLINE_NONE, y) == ROOFLINE_BAD_INPUT &&
         !roofline_graph_add_backward_from(g, &z, 1) && !roofline_graph_add_weight_update(g, "fp32", 0) &&
         !roofline_graph_add_data_parallel(g, 8, 1, 25e6) && !roofline_graph_set_kernels(g, kernels, 1) &&
         !roofline_graph_set_wiring(g, 4, "roce:200");
}

static int plans(roofline_graph* g, const roofline_device* device) {
  const roofline_device* const devices[] = {device, device};
  const roofline_hint* hints = NULL;
  size_t count = 0;
  roofline_action action;
  roofline_contents contents;
  roofline_plan* best = NULL;
  roofline_plan* split = NULL;
  const int works = !roofline_graph_contents(g, &contents) && !roofline_graph_hints(g, device, &hints, &count) &&
                    count > 0 && !roofline_graph_action(g, 0, &action) &&
                    !roofline_graph_best_step(g, device, -1, 1, 0, &best) &&
                    !roofline_graph_partition(g, devices, 2, 1, 1, &split);
  roofline_plan_free(best);
  roofline_plan_free(split);
  return works;
}

int main(void) {
  roofline_device* device = NULL;
  roofline_op* gemm = NULL;
  roofline_op* gelu = NULL;
  roofline_graph* graph = NULL;
  const int works = !roofline_device_create("h100-sxm", &device) &&
                    !roofline_op_create("gemm", "m=8192 n=1024 k=1024", &gemm) &&
                    !roofline_op_create("gelu", "rows=8192 cols=1024", &gelu) && !roofline_graph_create(&graph) &&
                    describes_a_step(graph, gemm, gelu) && plans(graph, device);
  roofline_graph_free(graph);
  roofline_op_free(gelu);
  roofline_op_free(gemm);
  roofline_device_free(device);
  return !works;
}
