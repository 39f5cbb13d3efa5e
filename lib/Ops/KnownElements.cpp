// Works out the elements of small tensors that follow from constants and sizes, as those of shape
// arithmetic do. The graph keeps their primitives, which die unless a kernel also reads them.

#include "Families.h"

#include "fusejit/IR/Evaluator.h"
#include "fusejit/IR/Nesting.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fusejit {
namespace {

/// Past these, a tensor is data, and kernels compute it.
constexpr int64_t mostKnownElements = 256;
constexpr size_t mostVisitedElements = 4096;

/// A constant, or else `value / divisor` with symbols. Only a float has a divisor.
struct Element {
  Element(Scalar constant) : constant(constant) {}
  Element(Index value, int64_t divisor) : value(std::move(value)), divisor(divisor) {}

  std::optional<Scalar> constant;
  Index value;
  int64_t divisor = 1;
};

/// Ends the search at a tensor that is not known.
struct Unknown {
  std::optional<size_t> argument;
};

Dims coordinatesAt(int64_t position, const Dims &sizes) {
  Dims at = sizes;
  for (size_t dim = sizes.size(); dim-- > 0; position /= sizes[dim])
    at[dim] = position % sizes[dim];
  return at;
}

class ElementFinder {
public:
  ElementFinder(Assumptions &assumptions, bool onlySmall)
      : assumptions(assumptions), onlySmall(onlySmall) {}

  Dims pin(const Indices &indices) {
    Dims pinned;
    for (const Index &index : indices)
      pinned.append(assumptions.pin(index));
    return pinned;
  }

  Scalar pin(const Element &element, DType dtype) {
    if (element.constant)
      return *element.constant;
    Scalar whole = Scalar::fromInt(assumptions.pin(element.value), dtype);
    return element.divisor == 1
               ? whole
               : Scalar::fromFloat(whole.toFloat() / static_cast<double>(element.divisor), dtype);
  }

  std::vector<Element> all(const Value *value) {
    int64_t count = assumptions.hint(product(value->sizes()));
    if (onlySmall && count > mostKnownElements)
      throw Unknown();
    Dims sizes = pin(value->sizes());
    std::vector<Element> elements;
    for (int64_t position = 0; position < count; ++position) {
      Dims at = coordinatesAt(position, sizes);
      elements.push_back(find(value, Indices(at.begin(), at.end())));
    }
    return elements;
  }

  Index integer(const Element &element) {
    if (element.constant && element.constant->dtype() == DType::UInt64 &&
        element.constant->toInt() < 0)
      fail("{} cannot be converted to an int", element.constant->decimal());
    return element.constant ? element.constant->toInt() : element.value;
  }

private:
  Element find(const Value *value, const Indices &at) {
    std::pair key(value, toString(at));
    if (auto found = visited.find(key); found != visited.end())
      return found->second;
    if (depth == maxNesting || (onlySmall && visited.size() > mostVisitedElements))
      throw Unknown();
    NestingGuard guard(depth);
    return visited.emplace(std::move(key), compute(value, at)).first->second;
  }

  Element operand(const Node &node, size_t index, const Indices &at) {
    return find(node.input(index), broadcastCoordinates(at, node.input(index)->sizes()));
  }

  Element compute(const Value *value, const Indices &at) {
    const Node &node = *value->node();
    if (const Tensor *tensor = tensorOf(value))
      return tensor->at(assumptions.pin(linearize(at, contiguousStrides(value->sizes()))));
    if (!primitiveOf(node))
      throw node.is("prim::Param") ? Unknown{value->index()} : Unknown();
    switch (*primitiveOf(node)) {
    case Primitive::Index:
      if (value->dtype() == DType::Bool)
        throw Unknown();
      return whole(applyMap(node.indices("value"), at)[0], DType::Int64);
    case Primitive::View:
    case Primitive::Gather: {
      Indices gathered;
      for (size_t i = 1; i < node.inputs().size(); ++i)
        gathered.push_back(integer(operand(node, i, at)));
      return find(node.input(0), applyMap(node.indices("map"), at, gathered));
    }
    case Primitive::Concat:
      return fromPiece(node, at);
    case Primitive::Map: {
      std::vector<Element> operands;
      operands.reserve(node.inputs().size());
      for (size_t i = 0; i < node.inputs().size(); ++i)
        operands.push_back(operand(node, i, at));
      return apply(*mapOpOf(node), operands, node.inputs().back()->dtype(), value->dtype());
    }
    case Primitive::Reduce:
    case Primitive::Scan:
      return total(node, at);
    default:
      throw Unknown();
    }
  }

  Element fromPiece(const Node &concat, Indices at) {
    size_t dim = concat.integer("dim");
    auto piece = concat.inputs().begin();
    for (; !assumptions.less(at[dim], (*piece)->sizes()[dim]); ++piece)
      at[dim] = at[dim] - (*piece)->sizes()[dim];
    return find(*piece, at);
  }

  /// Sums of floats are left to kernels, which choose their order.
  Element total(const Node &node, Indices at) {
    DType dtype = node.output()->dtype();
    Indices window(at.size(), 1);
    if (isFloat(dtype))
      throw Unknown();
    if (primitiveOf(node) == Primitive::Scan)
      window[node.integer("dim")] = std::exchange(at[node.integer("dim")], 0) + 1;
    else
      for (const Index &dim : node.indices("dims"))
        window[dim.constant()] = node.input(0)->sizes()[dim.constant()];
    Dims sizes = pin(window);
    Element result = identityOf(combinerOf(node), dtype);
    for (int64_t i = 0, count = assumptions.pin(product(window)); i < count; ++i) {
      Indices term = at;
      std::ranges::transform(at, coordinatesAt(i, sizes), term.begin(), std::plus());
      result = apply(combinerOf(node), {result, find(node.input(0), term)}, dtype, dtype);
    }
    return result;
  }

  /// `value` in `dtype`, where it stays symbolic as long as it neither wraps nor rounds. A symbolic
  /// float is never negative, since an expression has no negative zero.
  Element whole(const Index &value, DType dtype) {
    int64_t bits = dtype == DType::Float32 ? 24 : byteSize(dtype) >= 4 ? 31 : 0;
    int64_t highest = (int64_t{1} << bits) - 1;
    bool isExact =
        dtype == DType::Int64 ||
        (bits > 0 && assumptions.lessEqual(dtype == DType::Int32 ? -highest : 0, value) &&
         assumptions.lessEqual(value, highest));
    if (isExact && !value.isConstant())
      return {value, 1};
    return Scalar::fromInt(assumptions.pin(value), dtype);
  }

  /// A constant as a fraction of small numbers, which cannot make an expression overflow.
  static std::optional<Element> asFraction(const Element &element) {
    if (!element.constant)
      return element.value.complexity() <= mostComplexIndex ? std::optional(element) : std::nullopt;
    constexpr int64_t finest = 256;
    double scaled = element.constant->toFloat() * finest;
    if (!(std::abs(scaled) < 0x1p40) || scaled != std::trunc(scaled) ||
        (isFloat(element.constant->dtype()) && std::signbit(scaled)))
      return std::nullopt;
    int64_t common = std::gcd(static_cast<int64_t>(scaled), finest);
    return Element(static_cast<int64_t>(scaled) / common, finest / common);
  }

  Element apply(ScalarOp op, const std::vector<Element> &operands, DType from, DType to) {
    if (op == ScalarOp::Select)
      return operands[operands[0].constant->toInt() != 0 ? 1 : 2];
    if (!std::ranges::all_of(operands, [](const Element &x) { return x.constant.has_value(); }))
      if (auto symbolic = applyToSymbols(op, operands, from, to))
        return *symbolic;
    std::vector<Scalar> pinned;
    pinned.reserve(operands.size());
    for (const Element &element : operands)
      pinned.push_back(pin(element, from));
    return evaluate(op, pinned, to);
  }

  std::optional<Element> applyToSymbols(ScalarOp op, const std::vector<Element> &operands,
                                        DType from, DType to) {
    using enum ScalarOp;
    if (op == CheckIndex) {
      wrapSubscript(assumptions, integer(operands[0]), integer(operands[2]));
      return assumptions.lessEqual(integer(operands[1]), integer(operands[0]))
                 ? std::optional(operands[0])
                 : std::nullopt;
    }
    // An open end, such as the largest int64, is compared but never added to.
    if (from == DType::Int64 && (isComparison(op) || op == Min || op == Max))
      return applyToWholes(op, integer(operands[0]), integer(operands[1]), to);
    auto a = asFraction(operands.front());
    auto b = asFraction(operands.back());
    if (!a || !b)
      return std::nullopt;
    if (op == Floor)
      return whole(floorDiv(a->value, a->divisor), to);
    if (op == Ceil)
      return whole(ceilDiv(a->value, a->divisor), to);
    if (op == Trunc || (op == Cast && isInteger(to)))
      return whole(truncated(a->value, a->divisor), to);
    if (isFloat(from) && (op == Mul || op == Div))
      return scale(op, *a, *b, operands[0].constant || operands[1].constant, to);
    if (a->divisor != 1 || b->divisor != 1 || (isFloat(from) && (op == Rem || op == Neg)))
      return std::nullopt;
    return applyToWholes(op, a->value, b->value, to);
  }

  /// One rounding cannot carry a quotient of whole floats past a whole number, but two could.
  std::optional<Element> scale(ScalarOp op, const Element &a, const Element &b, bool byConstant,
                               DType dtype) {
    auto isRounded = [](const Element &x) { return x.divisor != 1 && !x.value.isConstant(); };
    if (isRounded(a) || isRounded(b) || (!byConstant && op == ScalarOp::Div))
      return std::nullopt;
    if (op == ScalarOp::Div && (!b.value.isConstant() || b.value.constant() <= 0))
      return std::nullopt;
    Element top = whole(a.value * (op == ScalarOp::Mul ? b.value : b.divisor), dtype);
    if (top.constant)
      return std::nullopt;
    return Element(top.value, a.divisor * (op == ScalarOp::Mul ? b.divisor : b.value.constant()));
  }

  Index truncated(const Index &a, const Index &b) {
    bool isNegative = assumptions.less(a, 0) != assumptions.less(b, 0);
    return isNegative ? -floorDivide(assumptions, -a, b) : floorDivide(assumptions, a, b);
  }

  std::optional<Element> applyToWholes(ScalarOp op, const Index &a, const Index &b, DType to) {
    using enum ScalarOp;
    auto truth = [](bool holds) { return Scalar::fromInt(holds, DType::Bool); };
    switch (op) {
    case Copy:
    case Cast:
      return to == DType::Bool ? truth(!assumptions.equal(a, 0)) : whole(a, to);
    case Neg:
      return whole(-a, to);
    case Abs:
      return whole(assumptions.less(a, 0) ? -a : a, to);
    case Add:
      return whole(a + b, to);
    case Sub:
      return whole(a - b, to);
    case Mul:
      return whole(a * b, to);
    case Div:
      return whole(truncated(a, b), to);
    case Rem:
      return whole(a - truncated(a, b) * b, to);
    case Min:
    case Max:
      return whole(assumptions.lessEqual(a, b) == (op == Min) ? a : b, to);
    case Eq:
    case Ne:
      return truth(assumptions.equal(a, b) == (op == Eq));
    case Lt:
      return truth(assumptions.less(a, b));
    case Le:
      return truth(assumptions.lessEqual(a, b));
    default:
      return std::nullopt;
    }
  }

  Assumptions &assumptions;
  bool onlySmall;
  size_t depth = 0;
  std::map<std::pair<const Value *, std::string>, Element> visited;
};

/// Runs `read` on a finder. A region gives up what would pin a symbol, since that takes a plan of
/// the whole region for each value.
template <typename Read>
auto readElements(Expr x, Read read) {
  NeedsRuntime needs{NeedsRuntime::Reason::ReadsElements};
  try {
    ElementFinder finder(x.assumptions(), /*onlySmall=*/x.builder->mayDefer);
    size_t pins = x.assumptions().pinCount();
    auto result = read(finder, finder.all(x.value));
    if (!x.builder->mayDefer || x.assumptions().pinCount() == pins)
      return result;
  } catch (const Unknown &unknown) {
    needs.tensor = unknown.argument;
  }
  throw needs;
}

Indices integersFrom(ElementFinder &finder, const std::vector<Element> &elements) {
  Indices integers;
  for (const Element &element : elements)
    integers.push_back(finder.integer(element));
  return integers;
}

} // namespace

const Tensor &elementsOf(Expr x) {
  if (const Tensor *constant = tensorOf(x.value))
    return *constant;
  Tensor found = readElements(x, [&](ElementFinder &finder, const std::vector<Element> &elements) {
    Tensor tensor = Tensor::empty(x.dtype(), finder.pin(x.sizes()));
    for (int64_t i = 0; i < std::ssize(elements); ++i)
      tensor.set(i, finder.pin(elements[i], x.dtype()));
    return tensor;
  });
  return *tensorOf(x.builder->constant(found).value);
}

Scalar loneElementOf(Expr x) {
  if (!x.assumptions().equal(product(x.sizes()), 1))
    fail("expected a tensor of one element, but got {}", x.describe());
  return elementsOf(x).at(0);
}

Indices integersOf(Expr x) {
  if (!isInteger(x.dtype()))
    fail("expected a tensor of integers, but got {}", x.describe());
  return readElements(x, integersFrom);
}

Expr vectorOf(Builder &builder, const Indices &elements) {
  if (std::ranges::all_of(elements, &Index::isConstant)) {
    Tensor tensor = Tensor::empty(DType::Int64, {std::ssize(elements)});
    std::ranges::transform(elements, tensor.as<int64_t>(), &Index::constant);
    return builder.constant(tensor);
  }
  std::vector<Expr> pieces;
  for (const Index &element : elements)
    pieces.push_back(builder.index(element, {1}));
  return concat(pieces, 0);
}

Expr foldIntegers(Expr x) {
  Index count = product(x.sizes());
  if (x.dtype() != DType::Int64 || !count.isConstant() ||
      std::cmp_greater(count.constant(), maxRank))
    return x;
  std::span hints = x.assumptions().symbolHints();
  Assumptions trial({hints.begin(), hints.end()});
  try {
    ElementFinder finder(trial, /*onlySmall=*/true);
    Indices elements = integersFrom(finder, finder.all(x.value));
    if (!trial.guards().empty())
      return x;
    return x.rank() == 0 ? x.builder->index(elements[0])
                         : reshape(vectorOf(*x.builder, elements), x.sizes());
  } catch (const Unknown &) {
    return x;
  }
}

} // namespace fusejit
