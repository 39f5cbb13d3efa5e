// Questions about a tensor that do not read its elements.

#include "Families.h"

#include <algorithm>

namespace fusejit {
namespace {

/// What torch.export leaves of a program's checks.
void defineAssertions(OpRegistry &ops) {
  auto check = [](Builder &builder, const Abstract &condition, const std::string &message) {
    if (!applyOp(builder, "aten::Bool", {condition}).get<bool>())
      fail("{}", message);
    return None();
  };
  ops.define("aten::_assert_async(Tensor self, str assert_msg='an assertion failed') -> ()", check);
  ops.define("aten::_assert_scalar(Scalar self, str assert_msg) -> ()", check);
  using Bound = const std::optional<Index> &;
  for (std::string_view suffix : {"", "_for_size"})
    ops.define(
        fmt::format("aten::sym_constrain_range{}(int size, *, int? min=None, int? max=None) -> ()",
                    suffix),
        [suffix](Builder &builder, const Index &size, Bound low, Bound high) {
          Assumptions &assumptions = builder.assumptions;
          if (assumptions.less(size, low.value_or(suffix.empty() ? size : 0)) ||
              assumptions.less(high.value_or(size), size))
            fail("{} is out of its declared range", assumptions.hint(size));
          return None();
        });
  ops.define("aten::_assert_tensor_metadata(Tensor a, int[]? size=None, int[]? stride=None, "
             "ScalarType? dtype=None, *, Device? device=None, Layout? layout=None) -> ()",
             [](Expr a, const std::optional<Indices> &sizes, const Abstract &, MaybeDType dtype) {
               auto equal = [&](const Index &x, const Index &y) {
                 return a.assumptions().equal(x, y);
               };
               if (dtype.value_or(a.dtype()) != a.dtype() ||
                   (sizes && !std::ranges::equal(*sizes, a.sizes(), equal)))
                 fail("{} lacks the dtype or the sizes that the model asserts", a.describe());
               return None();
             });
}

} // namespace

void defineMetadataOps(OpRegistry &ops) {
  defineAssertions(ops);
  ops.define("aten::_shape_as_tensor(Tensor self) -> Tensor",
             [](Expr self) { return vectorOf(*self.builder, self.sizes()); });
  ops.define("aten::is_complex(Tensor self) -> bool", [] { return false; });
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
