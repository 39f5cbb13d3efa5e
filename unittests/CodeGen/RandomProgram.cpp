#include "RandomProgram.h"

#include "Compiled.h"

#include "fusejit/IR/Evaluator.h"
#include "fusejit/Ops/Arithmetic.h"
#include "fusejit/Ops/Views.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace fusejit::testing {
namespace {

/// The evaluator is slow.
constexpr int64_t mostElements = 6000;

class Generator {
public:
  Generator(Random &random, Assumptions &assumptions)
      : random(random), assumptions(assumptions), builder(graph->block().returnNode(), assumptions),
        dtype(pick<DType>({DType::Float32, DType::Float32, DType::Float32, DType::Float64,
                           DType::Int32, DType::Int64})) {}

  std::unique_ptr<Graph> run() {
    Indices sizes;
    for (size_t rank = 1 + below(4); sizes.size() < rank;)
      if (Index size = randomSize(); count(sizes) * assumptions.hint(size) <= mostElements / 2)
        sizes.push_back(size);
    values.push_back(input(sizes));
    for (size_t steps = 2 + below(12); steps > 0; --steps) {
      Expr result = step(below(3) > 0 ? values.back() : pick(values));
      if (count(result.sizes()) <= mostElements && result.rank() > 0 && result.rank() <= 5)
        values.push_back(result);
    }
    graph->block().addOutput(values.back().value);
    while (below(2) == 0)
      graph->block().addOutput(pick(values).value);
    return std::move(graph);
  }

private:
  size_t below(size_t limit) { return random() % limit; }
  template <typename T>
  T pick(const std::vector<T> &choices) {
    return choices[below(choices.size())];
  }
  int64_t count(const Indices &sizes) const { return assumptions.hint(product(sizes)); }

  Index randomSize() {
    if (size_t symbols = assumptions.symbolHints().size(); symbols > 0 && below(3) == 0)
      return Index(Variable{Variable::Kind::Size, static_cast<int>(below(symbols))});
    return pick<int64_t>({1, 2, 2, 3, 4, 4, 6, 7, 8, 12, 16, 17, 32, 48, 64, 77, 130, 600});
  }

  std::vector<size_t> shuffled(size_t rank) {
    std::vector<size_t> order(rank);
    std::ranges::iota(order, 0);
    std::ranges::shuffle(order, random);
    return order;
  }

  /// An input or a weight, sometimes of another dtype or with its dimensions in another order.
  Expr input(const Indices &sizes) {
    Type type = Type::tensor(
        below(6) ? dtype : pick<DType>({DType::Int8, DType::Float16, DType::BFloat16, DType::Bool}),
        sizes);
    if (below(3) == 0 && !values.empty() && std::ranges::all_of(sizes, &Index::isConstant))
      return cast(builder.constant(randomTensor(random, type, {})), dtype);
    if (below(5) == 0) {
      type.strides.emplace(sizes.size());
      Index stride = 1;
      for (size_t dim : shuffled(sizes.size()))
        (*type.strides)[dim] = std::exchange(stride, stride * sizes[dim]);
    }
    return cast({&builder, graph->block().addInput(type)}, dtype);
  }

  /// Something that broadcasts to `sizes`, or that has exactly those.
  Expr partner(Indices sizes, bool exact = false) {
    std::vector<Expr> fitting;
    for (const Expr &value : values)
      if (exact ? value.sizes() == sizes : broadcastSizes(sizes, value.sizes()) == sizes)
        fitting.push_back(value);
    if (!fitting.empty() && below(3) > 0)
      return pick(fitting);
    for (Index &size : sizes)
      size = !exact && below(4) == 0 ? 1 : size;
    return input(sizes);
  }

  /// Keeps numbers small without hiding an error in them.
  static Expr wrap(Expr x) {
    return x - (isFloat(x.dtype()) ? map(ScalarOp::Round, {x * 0.0625}) : x / 16) * 16;
  }

  Expr step(Expr x) {
    size_t dim = below(2) ? x.rank() - 1 : below(x.rank());
    switch (below(17)) {
    case 0:
      return wrap(x * partner(x.sizes()));
    case 1:
      return x - partner(x.sizes());
    case 2:
      return where(x < partner(x.sizes()), isFloat(dtype) ? sqrt(x * x) : abs(x), 3);
    case 3:
      return wrap(x + cast(positions(builder, x.sizes(), dim), dtype));
    case 4:
      return permute(x, shuffled(x.rank()));
    case 5:
      return regroup(x, dim);
    case 6:
      return cut(x, dim);
    case 7:
      return join(x, dim);
    case 8:
    case 9:
      return maximum(x, partner(x.sizes())) - total(x, dim);
    case 10:
      return total(x, dim);
    case 11:
      return wrap(scan(ScalarOp::Add, x, dim));
    case 12:
      return lookUp(x, dim);
    case 13: {
      Indices sizes = unsqueeze(x, dim + 1).sizes();
      sizes[dim + 1] = randomSize();
      return expand(unsqueeze(x, dim + 1), sizes);
    }
    case 14:
      return multiply(slide(x, dim));
    default:
      return multiply(x);
    }
  }

  Expr total(Expr x, size_t dim) {
    std::vector<size_t> dims{dim};
    if (size_t other = below(x.rank()); other != dim && below(3) == 0)
      dims.push_back(other);
    bool sums = below(2) || !assumptions.less(0, product(x.sizes()));
    return sums ? wrap(reduce(ScalarOp::Add, x, dims)) : reduce(ScalarOp::Max, x, dims);
  }

  Expr regroup(Expr x, size_t dim) {
    Indices sizes = x.sizes();
    if (dim > 0 && below(3) > 0) {
      sizes[dim - 1] = sizes[dim - 1] * sizes[dim];
      sizes.erase(sizes.begin() + static_cast<ptrdiff_t>(dim));
    }
    dim = below(sizes.size());
    Index factor = pick<int64_t>({2, 3, 4, 16});
    if (auto rest = exactDiv(sizes[dim], factor); rest && below(3) > 0) {
      sizes[dim] = *rest;
      sizes.insert(sizes.begin() + static_cast<ptrdiff_t>(dim + below(2)), factor);
    }
    return reshape(x, sizes);
  }

  Expr cut(Expr x, size_t dim) {
    const Index &size = x.size(dim);
    Index half = floorDiv(size, 2);
    if (!assumptions.less(1, size))
      return x;
    switch (below(4)) {
    case 0:
      return slice(x, dim, 0, half) - slice(x, dim, size - half, half);
    case 1:
      return slice(x, dim, size - 1, size, -1);
    case 2:
      return slice(x, dim, 1, half, 2);
    default:
      return slice(x, dim, 1, size - 1);
    }
  }

  Expr join(Expr x, size_t dim) {
    std::vector<Expr> pieces{x};
    for (size_t more = below(12) ? 1 + below(2) : 17; more > 0; --more) {
      Indices sizes = x.sizes();
      sizes[dim] = below(2) ? sizes[dim] : randomSize();
      pieces.push_back(count(sizes) <= mostElements ? partner(sizes, true) : x);
    }
    std::ranges::shuffle(pieces, random);
    return concat(pieces, dim);
  }

  Expr lookUp(Expr x, size_t dim) {
    if (!assumptions.less(0, x.size(dim)))
      return x;
    Expr limit = builder.index(x.size(dim));
    Expr picks = map(ScalarOp::Rem, {abs(cast(partner(x.sizes()), DType::Int64)), limit});
    Indices indexMap = coordinatesOf(x.sizes());
    indexMap[dim] = gatheredIndex(0);
    return gather(x, x.sizes(), indexMap,
                  {map(ScalarOp::CheckIndex, {picks, builder.index(0), limit})});
  }

  /// Windows along `dim`, each joined with the last dimension as a convolution's rows are.
  Expr slide(Expr x, size_t dim) {
    auto taps = pick<int64_t>({2, 3});
    auto stride = pick<int64_t>({1, 2});
    if (dim + 1 == x.rank() || !x.sizes().back().isConstant() ||
        assumptions.less(x.size(dim), taps))
      return x;
    Indices sizes = withSize(x.sizes(), dim, floorDiv(x.size(dim) - taps, stride) + 1);
    sizes.back() = sizes.back() * taps;
    Indices at = coordinatesOf(sizes);
    at[dim] = at[dim] * stride + floorDiv(at.back(), x.sizes().back());
    at.back() = mod(at.back(), x.sizes().back());
    return view(x, sizes, at);
  }

  Expr multiply(Expr x) {
    x = x.rank() == 1 ? unsqueeze(x, 0) : x;
    Index columns = randomSize();
    if (count(x.sizes()) * assumptions.hint(columns) > 20 * mostElements)
      return x;
    Indices sizes = below(2) ? x.sizes() : Indices(2);
    size_t last = sizes.size() - 1;
    bool transposed = below(2);
    sizes[last - 1] = transposed ? columns : x.sizes().back();
    sizes[last] = transposed ? x.sizes().back() : columns;
    Expr other = transposed && below(4) == 0 ? x : partner(sizes, true);
    return wrap(
        matmul(x, transposed ? transpose(other, other.rank() - 2, other.rank() - 1) : other));
  }

  Random &random;
  Assumptions &assumptions;
  std::unique_ptr<Graph> graph = std::make_unique<Graph>();
  Builder builder;
  DType dtype;
  std::vector<Expr> values;
};

} // namespace

std::unique_ptr<Graph> randomProgram(Random &random, Assumptions &assumptions) {
  return Generator(random, assumptions).run();
}

Tensor randomTensor(Random &random, const Type &type, std::span<const int64_t> symbols) {
  Tensor tensor = guardedTensor(*type.dtype, evaluate(*type.sizes, symbols), random() % 2);
  for (int64_t i = 0; i < tensor.numel(); ++i)
    tensor.set(i, Scalar::fromInt(static_cast<int64_t>(random() % 9) - 4, tensor.dtype));
  if (type.strides)
    tensor.strides = evaluate(*type.strides, symbols);
  return tensor;
}

} // namespace fusejit::testing
