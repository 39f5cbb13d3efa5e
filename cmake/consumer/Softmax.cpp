// Prints what examples/c_api prints, through the C++ interface.

#include <fusejit/Driver/Module.h>
#include <fusejit/Support/TensorFile.h>

#include <cstdio>

int main() {
  auto module = fusejit::Module::loadBytes({R"(graph(%logits : Tensor):
    %last : int = prim::Constant[value=-1]()
    %shares : Tensor = aten::softmax(%logits, %last)
    return (%shares))"});
  float logits[] = {1, 2, 3, 0, 0, 0};
  std::vector inputs{fusejit::Tensor::borrow(logits, fusejit::DType::Float32, {2, 3})};
  fusejit::Tensor shares = module.run(inputs)[0];
  for (int i = 0; i < 6; ++i)
    std::printf("%.3f%c", shares.as<float>()[i], i % 3 == 2 ? '\n' : ' ');
  try {
    module.run({});
  } catch (const fusejit::Error &) {
    return 0;
  }
  return 1;
}
