// The input is text IR.

#include "Harness.h"

#include "fusejit/IR/Text.h"

using namespace fusejit;

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  std::string_view text(data, size);
  static const std::map<std::string, Tensor> weights{
      {"weight", Tensor::zeros(DType::Float32, {2, 3})}, {"bias", Tensor::zeros(DType::Int64, {})}};
  // A graph that is not valid can still be printed.
  fuzz::allowingErrors([&] { print(*parseGraph(text)); });
  fuzz::importAndPrint({text, {}, weights});
  return 0;
}
