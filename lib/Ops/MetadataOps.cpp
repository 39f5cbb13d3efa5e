// Questions about a tensor that do not read its elements.

#include "Families.h"

namespace fusejit {

void defineMetadataOps(OpRegistry &ops) {
  auto sizeAlong = [](Expr self, int64_t dim) { return self.size(existingDim(self, dim)); };
  ops.define("aten::size(Tensor self) -> int[]", [](Expr self) { return self.sizes(); });
  ops.define("prim::shape(Tensor self) -> int[]", [](Expr self) { return self.sizes(); });
  ops.define("aten::size.int(Tensor self, int dim) -> int", sizeAlong);
  ops.define("aten::len(Tensor self) -> int", [=](Expr self) { return sizeAlong(self, 0); });
  ops.define("aten::dim(Tensor self) -> int",
             [](Expr self) { return Index(static_cast<int64_t>(self.rank())); });
  ops.define("aten::numel(Tensor self) -> int", [](Expr self) { return product(self.sizes()); });
  ops.define("aten::is_floating_point(Tensor self) -> bool",
             [](Expr self) { return isFloat(self.dtype()); });
  ops.define("prim::dtype(Tensor a) -> int",
             [](Expr a) { return Index(scalarTypeCode(a.dtype())); });
  // Every tensor is a dense one in the CPU's memory, and nothing records gradients.
  ops.define("prim::device(Tensor a) -> Device", [] { return std::string("cpu"); });
  ops.define("aten::device(str a) -> Device", [](const std::string &name) { return name; });
  ops.define("prim::type(str self) -> str",
             [](const std::string &name) { return name.substr(0, name.find(':')); });
  ops.define("prim::is_cpu(Tensor a) -> bool", [] { return true; });
  ops.define("aten::element_size(Tensor self) -> int",
             [](Expr self) { return Index(byteSize(self.dtype())); });
  for (const char *name : {"grad", "autocast", "autocast_cpu"})
    ops.define(fmt::format("aten::is_{}_enabled() -> bool", name), [] { return false; });
  ops.define("aten::set_grad_enabled(bool val) -> ()", [] { return None(); });
  ops.define("prim::layout(Tensor a) -> Layout", [] { return Index(0); });
  for (const char *name : {"is_cuda", "is_nested", "is_sparse", "is_quantized", "requires_grad"})
    ops.define(fmt::format("prim::{}(Tensor a) -> bool", name), [] { return false; });
}

} // namespace fusejit
