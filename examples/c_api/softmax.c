/* Loads a model from memory, compiles it ahead for any batch, and runs it into the caller's memory.
 */

#include <fusejit.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char model[] = "graph(%logits : Float(8, 3)):\n"
                            "  %last : int = prim::Constant[value=-1]()\n"
                            "  %shares : Tensor = aten::softmax(%logits, %last)\n"
                            "  return (%shares)\n";

static void check(fusejit_status status) {
  if (status != FUSEJIT_OK) {
    fprintf(stderr, "error: %s\n", fusejit_last_error());
    exit(1);
  }
}

int main(void) {
  fusejit_dynamic_dimension batch = {"logits", 0, "batch"};
  fusejit_options options = FUSEJIT_INIT(fusejit_options);
  options.dynamic_dimensions = &batch;
  options.dynamic_dimension_count = 1;
  options.strict = true;

  fusejit_module *module;
  check(fusejit_load_bytes(model, strlen(model), NULL, &options, &module));
  check(fusejit_prepare(module, NULL, 0, NULL));

  float logits[2][3] = {{1, 2, 3}, {0, 0, 0}}, shares[2][3];
  int64_t shape[] = {2, 3};
  DLTensor input = {logits, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0};
  DLTensor output = input;
  output.data = shares;
  check(fusejit_run_into(module, &input, 1, &output, 1, NULL));

  for (int row = 0; row < 2; ++row)
    printf("%.3f %.3f %.3f\n", shares[row][0], shares[row][1], shares[row][2]);
  fusejit_free_module(module);
  return 0;
}
