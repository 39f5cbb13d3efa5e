// Factories, copies and conversions. Memory formats do not change values, so the definitions
// leave them unread.

#include "Families.h"

#include <algorithm>
#include <cmath>

namespace fusejit {
namespace {

constexpr std::string_view options = factoryOptions;
constexpr std::string_view format = "MemoryFormat? memory_format=None";

Expr full(const Indices &sizes, Expr value, DType dtype) {
  return expand(checkedCast(value, dtype), sizes);
}

Expr arange(Expr start, Expr end, Expr step, MaybeDType dtype) {
  Builder &builder = *start.builder;
  Assumptions &assumptions = builder.assumptions;
  rejectBool(dtype.value_or(DType::Int64));
  auto first = indexOf(start);
  auto last = indexOf(end);
  auto stride = indexOf(step);
  if (first && last && stride) {
    Index count = -floorDivide(assumptions, *first - *last, *stride);
    if (assumptions.less((*last - *first) * (assumptions.less(0, *stride) ? 1 : -1), 0))
      fail("the bounds do not agree with the sign of the step");
    Expr values = builder.index(*first + coordinatesOf({count})[0] * *stride, {count});
    return cast(values, dtype.value_or(DType::Int64));
  }
  auto number = [&](Expr x) { return FromAbstract<double>::convert(x, builder); };
  double steps = (number(end) - number(start)) / number(step);
  if (!(steps >= 0 && steps < 0x1p62))
    fail("the bounds do not agree with the step");
  Expr counter =
      cast(positions(builder, {static_cast<int64_t>(std::ceil(steps))}, 0), DType::Float64);
  // For integers, PyTorch truncates the start and the step but not the count.
  if (auto whole = [](Expr x) { return cast(x, DType::Int64); }; dtype && isInteger(*dtype))
    return cast(whole(start) + whole(counter) * whole(step), *dtype);
  return cast(number(start) + counter * number(step), dtype.value_or(DType::Float32));
}

/// A number, or nested lists of them.
Expr tensorOfItems(Builder &builder, const Abstract &data, MaybeDType dtype) {
  if (data.isNumber()) {
    Expr number = FromAbstract<Expr>::convert(data, builder);
    return cast(number, dtype.value_or(resultType({&number, 1})));
  }
  std::vector<Expr> rows;
  for (const Abstract &item : data.items())
    rows.push_back(tensorOfItems(builder, item, dtype));
  if (!rows.empty())
    return stack(rows, 0);
  if (!dtype)
    fail("a tensor of an empty list needs a dtype");
  return builder.constant(Tensor::empty(*dtype, {0}));
}

void defineFills(OpRegistry &ops) {
  for (auto entry : {std::pair("zeros", 0), std::pair("ones", 1), std::pair("empty", 0)}) {
    auto fill = [value = entry.second](Builder &builder, const Indices &sizes, DType dtype) {
      return full(sizes, builder.index(value), dtype);
    };
    ops.define(
        fmt::format("aten::{}(int[] size, *, {}{}) -> Tensor", entry.first, options,
                    entry.first == std::string_view("empty") ? fmt::format(", {}", format) : ""),
        [=](Builder &builder, const Indices &sizes, MaybeDType dtype) {
          return fill(builder, sizes, dtype.value_or(DType::Float32));
        });
    ops.define(fmt::format("aten::{}_like(Tensor self, *, {}, {}) -> Tensor", entry.first, options,
                           format),
               [=](Expr self, MaybeDType dtype) {
                 return fill(*self.builder, self.sizes(), dtype.value_or(self.dtype()));
               });
    ops.define(
        fmt::format("aten::new_{}(Tensor self, int[] size, *, {}) -> Tensor", entry.first, options),
        [=](Expr self, const Indices &sizes, MaybeDType dtype) {
          return fill(*self.builder, sizes, dtype.value_or(self.dtype()));
        });
  }
  ops.define(fmt::format("aten::full(int[] size, Scalar fill_value, *, {}) -> Tensor", options),
             [](const Indices &sizes, Expr value, MaybeDType dtype) {
               value.isNumber = true;
               return full(sizes, value, dtype.value_or(resultType({&value, 1})));
             });
  ops.define(fmt::format("aten::full_like(Tensor self, Scalar fill_value, *, {}, {}) -> Tensor",
                         options, format),
             [](Expr self, Expr value, MaybeDType dtype) {
               return full(self.sizes(), value, dtype.value_or(self.dtype()));
             });
  ops.define(
      fmt::format("aten::new_full(Tensor self, int[] size, Scalar fill_value, *, {}) -> Tensor",
                  options),
      [](Expr self, const Indices &sizes, Expr value, MaybeDType dtype) {
        return full(sizes, value, dtype.value_or(self.dtype()));
      });
  ops.define(fmt::format("aten::scalar_tensor(Scalar s, *, {}) -> Tensor", options),
             [](Expr s, MaybeDType dtype) { return full({}, s, dtype.value_or(DType::Float32)); });
  ops.define("aten::tensor(t data, *, ScalarType? dtype=None, Device? device=None, "
             "bool requires_grad=False) -> Tensor",
             tensorOfItems);
  ops.define("aten::as_tensor(Tensor(a) data, *, ScalarType? dtype=None, Device? device=None) "
             "-> Tensor(self)",
             [](Expr data, MaybeDType dtype) { return cast(data, dtype.value_or(data.dtype())); });
  ops.define("aten::as_tensor(t data, *, ScalarType? dtype=None, Device? device=None) -> Tensor",
             tensorOfItems);
  ops.define("aten::fill(Tensor self, Scalar value) -> Tensor", [](Expr self, Expr value) {
    return expand(castArgument(value, self.dtype()), self.sizes());
  });
  ops.define("aten::zero(Tensor self) -> Tensor",
             [](Expr self) { return expand(literal(self, 0), self.sizes()); });
}

/// Zeros whose dimensions lie in the order of `strides`, but without gaps.
Abstract zerosLaidOut(Builder &builder, const Indices &sizes, const Indices &strides, DType dtype) {
  if (sizes.size() != strides.size())
    fail("{} sizes need as many strides, not {}", sizes.size(), strides.size());
  TensorObject zeros(full(sizes, builder.index(0), dtype));
  std::vector<size_t> order = allDims(zeros.read());
  std::ranges::stable_sort(
      order, [&](size_t a, size_t b) { return builder.assumptions.less(strides[b], strides[a]); });
  zeros.layOut(order);
  return zeros;
}

void defineLayouts(OpRegistry &ops) {
  using I = const Indices &;
  ops.define(fmt::format("aten::empty_strided(int[] size, int[] stride, *, {}) -> Tensor", options),
             [](Builder &builder, I sizes, I strides, MaybeDType dtype) {
               return zerosLaidOut(builder, sizes, strides, dtype.value_or(DType::Float32));
             });
  ops.define(fmt::format("aten::new_empty_strided(Tensor self, int[] size, int[] stride, *, {}) "
                         "-> Tensor",
                         options),
             [](Expr self, I sizes, I strides, MaybeDType dtype) {
               return zerosLaidOut(*self.builder, sizes, strides, dtype.value_or(self.dtype()));
             });
  ops.define(fmt::format("aten::empty_permuted(int[] size, int[] physical_layout, *, {}) -> Tensor",
                         options),
             [](Builder &builder, I sizes, const std::vector<int64_t> &order, MaybeDType dtype) {
               Indices strides(order.size());
               int64_t stride = std::ssize(order);
               for (size_t dim : wrapDims(order, order.size()))
                 strides[dim] = stride--;
               return zerosLaidOut(builder, sizes, strides, dtype.value_or(DType::Float32));
             });
}

void defineRanges(OpRegistry &ops) {
  ops.define(fmt::format("aten::arange(Scalar end, *, {}) -> Tensor", options),
             [](Builder &builder, Expr end, MaybeDType dtype) {
               return arange(builder.index(0), end, builder.index(1), dtype);
             });
  ops.define(fmt::format("aten::arange.start(Scalar start, Scalar end, *, {}) -> Tensor", options),
             [](Builder &builder, Expr start, Expr end, MaybeDType dtype) {
               return arange(start, end, builder.index(1), dtype);
             });
  ops.define(fmt::format("aten::arange.start_step(Scalar start, Scalar end, Scalar step=1, *, {}) "
                         "-> Tensor",
                         options),
             arange);
}

void defineConversions(OpRegistry &ops) {
  auto same = [](Expr self) { return self; };
  auto toDType = [](Expr self, MaybeDType dtype) {
    return cast(self, dtype.value_or(self.dtype()));
  };
  auto toOther = [](Expr self, Expr other) { return cast(self, other.dtype()); };
  auto defineTo = [&](std::string_view arguments, auto body) {
    ops.define(fmt::format("aten::to(Tensor(a) self, {}, bool non_blocking=False, bool copy=False, "
                           "{}) -> Tensor(self)",
                           arguments, format),
               body);
  };
  defineTo("ScalarType? dtype=None", toDType);
  defineTo("Tensor other", toOther);
  defineTo("Device? device, ScalarType? dtype=None",
           [=](Expr self, const Abstract &, MaybeDType dtype) { return toDType(self, dtype); });
  defineTo(options, toDType);
  ops.define(
      fmt::format("aten::_to_copy(Tensor self, *, {}, bool non_blocking=False, {}) -> Tensor",
                  options, format),
      toDType);
  ops.define("aten::type_as(Tensor(a) self, Tensor other) -> Tensor(self)", toOther);
  ops.define(fmt::format("aten::clone(Tensor self, *, {}) -> Tensor", format), same);
  ops.define("aten::contiguous(Tensor(a) self, *, MemoryFormat memory_format=0) -> Tensor(self)",
             same);
  ops.define("aten::cpu(Tensor(a) self) -> Tensor(self)", same);
  for (const char *name : {"detach", "alias", "lift_fresh"})
    ops.define(fmt::format("aten::{}(Tensor(a) self) -> Tensor(a)", name), same);
  ops.define(
      "aten::copy(Tensor self, Tensor src, bool non_blocking=False) -> Tensor",
      [](Expr self, Expr source) { return expand(cast(source, self.dtype()), self.sizes()); });
}

} // namespace

void defineCreationOps(OpRegistry &ops) {
  defineFills(ops);
  defineLayouts(ops);
  defineRanges(ops);
  defineConversions(ops);
}

} // namespace fusejit
