/* Describes one rank's step of data-parallel training in C, and prints its plan for a memory budget.
 * Build it with: cc -std=c99 data_parallel_plan.c $(pkg-config --cflags --libs roofline-c) */

#include <roofline/roofline.h>
#include <stdio.h>
#include <stdlib.h>

static void check(roofline_status status) {
  if (status == ROOFLINE_OK) return;
  fprintf(stderr, "roofline: %s\n", roofline_last_error());
  exit(EXIT_FAILURE);
}

static size_t add(roofline_graph* graph, const char* name, const char* kind, const char* fields, size_t input) {
  roofline_op* op = NULL;
  size_t result = 0;
  check(roofline_op_create(kind, fields, &op));
  check(roofline_graph_add(graph, name, op, &input, 1, &result));
  roofline_op_free(op);
  return result;
}

/* Three MLP layers, with their backward pass, AdamW and ZeRO 1 on eight ranks. */
static roofline_graph* describe_step(void) {
  const int64_t shape[] = {16384, 1024};
  roofline_graph* graph = NULL;
  size_t x = 0;
  check(roofline_graph_create(&graph));
  check(roofline_graph_shaped_input(graph, "x", shape, 2, "bf16", 0, 1, &x));
  check(roofline_graph_begin_block(graph));
  size_t y = add(graph, "up", "gemm", "m=16384 n=4096 k=1024", x);
  y = add(graph, "gelu", "gelu", "rows=16384 cols=4096", y);
  y = add(graph, "down", "gemm", "m=16384 n=1024 k=4096", y);
  check(roofline_graph_end_block(graph, x, y, 3, &y));
  check(roofline_graph_add_backward_from(graph, &y, 1));
  check(roofline_graph_add_weight_update(graph, "fp32", 0));
  check(roofline_graph_add_data_parallel(graph, 8, 1, 25.0 * 1024 * 1024));
  return graph;
}

static void print_changes(const roofline_plan* plan, const roofline_contents* step) {
  for (size_t i = 0; i < plan->hint_count; ++i) {
    const roofline_action* action = &plan->actions[i];
    if (action->origin_count > 0) { /* a collective that moves has none */
      const roofline_tensor* op = &step->tensors[action->origins[0].id];
      const int is_backward = action->origins[0].role == ROOFLINE_ROLE_BACKWARD;
      printf("layer %zu, %s%s: ", op->run, op->name, is_backward ? ", backward" : "");
    }
    printf("%s\n", plan->hints[i].change);
  }
  for (size_t id = 0; id < step->tensor_count; ++id) {
    if (plan->treatments[id] == ROOFLINE_KEEP) continue;
    printf("layer %zu, %s: %s\n", step->tensors[id].run, step->tensors[id].name,
           plan->treatments[id] == ROOFLINE_RECOMPUTE ? "recompute" : "offload");
  }
}

int main(void) {
  roofline_graph* graph = describe_step();
  roofline_device* gpu = NULL;
  roofline_step plain;
  roofline_plan* plan = NULL;
  roofline_contents contents;
  check(roofline_device_create("h100-sxm", &gpu));
  check(roofline_graph_step(graph, gpu, &plain));
  check(roofline_graph_best_step(graph, gpu, 0.8 * plain.peak_bytes, 1, 0, &plan));
  check(roofline_graph_contents(graph, &contents));

  printf("as described: %.0f us, %.0f MB\n", plain.time_us, plain.peak_bytes / 1e6);
  printf("as planned: %.0f us, %.0f MB\n", plan->step.time_us, plan->step.peak_bytes / 1e6);
  print_changes(plan, &contents);
  roofline_plan_free(plan);
  roofline_graph_free(graph);
  roofline_device_free(gpu);
  return 0;
}
