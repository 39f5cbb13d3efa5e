// Python's arithmetic, logic and conversions.

#include "Families.h"

#include <cmath>

namespace fusejit {
namespace {

/// `onInts` and `onFloats` define one operator for both kinds of number.
template <typename OnInts, typename OnFloats>
void defineNumeric(OpRegistry &ops, std::string_view name, std::string_view result, OnInts onInts,
                   OnFloats onFloats) {
  ops.define(fmt::format("aten::{}.int(int a, int b) -> {}", name, result),
             [onInts](Builder &builder, const Index &a, const Index &b) {
               return onInts(builder.assumptions, a, b);
             });
  ops.define(fmt::format("aten::{}.float(float a, float b) -> {}", name, result),
             [onFloats](double a, double b) { return onFloats(a, b); });
}

double nonZero(double divisor) {
  if (divisor == 0)
    fail("division by zero");
  return divisor;
}

Abstract numberOf(Scalar element) {
  if (isFloat(element.dtype()))
    return element.toFloat();
  if (element.dtype() == DType::UInt64 && element.toInt() < 0)
    fail("{} cannot be converted to an int", element.decimal());
  return element.dtype() == DType::Bool ? Abstract(element.toInt() != 0)
                                        : Abstract(Index(element.toInt()));
}

/// Nested lists of the elements from `next` on.
Abstract listOf(const Tensor &tensor, size_t dim, int64_t &next) {
  if (dim == tensor.rank())
    return numberOf(tensor.at(next++));
  std::vector<Abstract> items(tensor.sizes[dim]);
  for (Abstract &item : items)
    item = listOf(tensor, dim + 1, next);
  return Abstract::container(Type::Kind::List, std::move(items));
}

/// `type` is 0 for int, 1 for float and 2 for bool.
Abstract toList(Expr x, int64_t rank, int64_t type) {
  if (std::cmp_not_equal(x.rank(), rank) ||
      (type == 1 ? !isFloat(x.dtype()) : x.dtype() != (type == 0 ? DType::Int64 : DType::Bool)))
    fail("the annotation of tolist() must match {}", x.describe());
  int64_t next = 0;
  return listOf(elementsOf(x), 0, next);
}

/// The element of a tensor that has one, as Python's number.
Abstract itemOf(Expr x) {
  if (auto value = x.rank() == 0 && isInteger(x.dtype()) ? indexOf(x) : std::nullopt)
    return *value;
  return numberOf(loneElementOf(x));
}

void defineArithmetic(OpRegistry &ops) {
  using A = Assumptions &;
  using I = const Index &;
  defineNumeric(ops, "add", "Scalar", [](A, I a, I b) { return a + b; }, std::plus());
  defineNumeric(ops, "sub", "Scalar", [](A, I a, I b) { return a - b; }, std::minus());
  defineNumeric(ops, "mul", "Scalar", [](A, I a, I b) { return a * b; }, std::multiplies());
  defineNumeric(ops, "floordiv", "Scalar", floorDivide,
                [](double a, double b) { return std::floor(a / nonZero(b)); });
  defineNumeric(
      ops, "remainder", "Scalar",
      [](A known, I a, I b) {
        return known.less(0, b) ? mod(a, b) : a - floorDivide(known, a, b) * b;
      },
      [](double a, double b) { return std::fmod(b + std::fmod(a, nonZero(b)), b); });
  ops.define("aten::div(float a, float b) -> float", [](double a, double b) { return a / b; });
  ops.define("aten::pow(float a, float b) -> float", [](double a, double b) {
    if (a == 0 && b < 0)
      fail("zero cannot be raised to a negative power");
    return std::pow(a, b);
  });
  ops.define("aten::sqrt(float a) -> float", [](double a) { return std::sqrt(a); });
  ops.define("aten::neg(int a) -> int", [](I a) { return -a; });
  ops.define("aten::neg(float a) -> float", [](double a) { return -a; });
  ops.define("prim::min(int a, int b) -> int", [](I a, I b) { return min(a, b); });
  ops.define("prim::max(int a, int b) -> int", [](I a, I b) { return max(a, b); });

  defineNumeric(ops, "eq", "bool", [](A s, I a, I b) { return s.equal(a, b); }, std::equal_to());
  defineNumeric(
      ops, "ne", "bool", [](A s, I a, I b) { return !s.equal(a, b); }, std::not_equal_to());
  defineNumeric(ops, "lt", "bool", [](A s, I a, I b) { return s.less(a, b); }, std::less());
  defineNumeric(ops, "gt", "bool", [](A s, I a, I b) { return s.less(b, a); }, std::greater());
  defineNumeric(
      ops, "le", "bool", [](A s, I a, I b) { return s.lessEqual(a, b); }, std::less_equal());
  defineNumeric(
      ops, "ge", "bool", [](A s, I a, I b) { return s.lessEqual(b, a); }, std::greater_equal());
}

void defineLogic(OpRegistry &ops) {
  using S = const std::string &;
  ops.define("aten::__is__(t a, t b) -> bool",
             [](const Abstract &a, const Abstract &b) { return a.isSameObject(b); });
  ops.define("aten::__isnot__(t a, t b) -> bool",
             [](const Abstract &a, const Abstract &b) { return !a.isSameObject(b); });
  ops.define("aten::__not__(bool a) -> bool", [](bool a) { return !a; });
  ops.define("aten::__and__(bool a, bool b) -> bool", [](bool a, bool b) { return a && b; });
  ops.define("aten::__or__(bool a, bool b) -> bool", [](bool a, bool b) { return a || b; });
  ops.define("aten::eq(bool a, bool b) -> bool", [](bool a, bool b) { return a == b; });
  ops.define("aten::ne(bool a, bool b) -> bool", [](bool a, bool b) { return a != b; });
  ops.define("aten::eq(str a, str b) -> bool", [](S a, S b) { return a == b; });
  ops.define("aten::ne(str a, str b) -> bool", [](S a, S b) { return a != b; });
}

void defineConversions(OpRegistry &ops) {
  ops.define("aten::Int(int a) -> int", [](const Index &a) { return a; });
  ops.define("aten::Int(Scalar a) -> int", [](double a) { return truncate(a); });
  for (const char *name : {"Int", "IntImplicit"})
    ops.define(fmt::format("aten::{}(Tensor a) -> int", name), [](Builder &builder, Expr a) {
      Abstract item = itemOf(a);
      return item.is<Index>() ? item.get<Index>()
                              : truncate(FromAbstract<double>::convert(item, builder));
    });
  for (const char *name : {"ScalarImplicit", "item"})
    ops.define(fmt::format("aten::{}(Tensor self) -> Scalar", name), itemOf);
  ops.define("aten::Bool(int a) -> bool",
             [](Builder &builder, const Index &a) { return !builder.assumptions.equal(a, 0); });
  for (const char *type : {"Scalar", "Tensor"}) {
    for (const char *name : {"Float", "FloatImplicit"})
      ops.define(fmt::format("aten::{}({} a) -> float", name, type), [](double a) { return a; });
    ops.define(fmt::format("aten::Bool({} a) -> bool", type), [](double a) { return a != 0; });
  }
  ops.define("prim::tolist(Tensor self, int dim, int type) -> Any", toList);
  ops.define("prim::NumToTensor(Scalar a) -> Tensor", [](Expr a) { return a; });
}

} // namespace

Index truncate(double value) {
  if (!(std::abs(value) < 0x1p63))
    fail("{} cannot be converted to an int", value);
  return static_cast<int64_t>(value);
}

Index floorDivide(Assumptions &assumptions, const Index &a, const Index &b) {
  if (assumptions.less(0, b))
    return floorDiv(a, b);
  if (assumptions.equal(b, 0))
    raiseFailure(ScalarOp::Div, 0, 0);
  return floorDiv(-a, -b);
}

void defineScalarOps(OpRegistry &ops) {
  defineArithmetic(ops);
  defineLogic(ops);
  defineConversions(ops);
}

} // namespace fusejit
