#include "fusejit/Ops/Builder.h"

#include "fusejit/IR/Evaluator.h"
#include "fusejit/Ops/Arithmetic.h"
#include "fusejit/Ops/Views.h"
#include "fusejit/Support/Check.h"

#include <algorithm>

namespace fusejit {
namespace {

bool isEmpty(const Indices &sizes) { return std::ranges::contains(sizes, Index(0)); }

/// Keeps folded index arithmetic far from overflow, where tensors wrap and expressions do not.
bool isSmall(const Index &index) {
  auto small = [](int64_t value) { return value > -(1LL << 24) && value < (1LL << 24); };
  return small(index.constant()) && index.complexity() <= mostComplexIndex &&
         std::ranges::all_of(index.terms(), [&](const IndexTerm &term) {
           return small(term.coefficient) && term.factors.size() <= 2;
         });
}

/// Traced models compute sizes and positions with int64 tensors. They stay expressions.
std::optional<Index> foldIndexArithmetic(ScalarOp op, std::span<const Expr> operands,
                                         const Indices &sizes) {
  if (op != ScalarOp::Add && op != ScalarOp::Sub && op != ScalarOp::Mul)
    return std::nullopt;
  Indices values;
  for (const Expr &operand : operands) {
    auto value = operand.dtype() == DType::Int64 ? indexOf(operand) : std::nullopt;
    if (!value || !isSmall(*value))
      return std::nullopt;
    values.push_back(
        applyMap({*value}, broadcastCoordinates(coordinatesOf(sizes), operand.sizes()))[0]);
  }
  return op == ScalarOp::Mul   ? values[0] * values[1]
         : op == ScalarOp::Add ? values[0] + values[1]
                               : values[0] - values[1];
}

Expr createReduce(ScalarOp combiner, Expr x, const std::vector<size_t> &dims) {
  Indices sizes = x.sizes();
  for (size_t dim : dims)
    sizes[dim] = 1;
  if (isEmpty(x.sizes()))
    return expand(x.builder->scalar(identityOf(combiner, x.dtype())), sizes);
  if (sizes == x.sizes())
    return x;
  return x.builder->create(kindOf(Primitive::Reduce), {&x, 1}, x.dtype(), sizes,
                           {{"op", Datum(std::string(info(combiner).name))},
                            {"dims", Indices(dims.begin(), dims.end())}});
}

/// A sum starts from 0, so that of -0 alone is 0.
Expr combinedAlone(ScalarOp combiner, Expr x) {
  return combiner == ScalarOp::Add && isFloat(x.dtype())
             ? map(combiner, {x, x.builder->scalar(Scalar::fromFloat(0, x.dtype()))})
             : x;
}

/// Reduces blocks along `dims[0]` first, so that threads can share a reduction with few results.
Expr reduceInBlocks(ScalarOp combiner, Expr x, const std::vector<size_t> &dims, int64_t block) {
  size_t dim = dims[0];
  Index count = floorDiv(x.size(dim), block);
  Indices sizes = withSize(x.sizes(), dim, block);
  sizes.insert(sizes.begin() + static_cast<ptrdiff_t>(dim), count);
  std::vector<size_t> within = dims;
  for (size_t &inner : within)
    ++inner;
  Expr blocks = reshape(slice(x, dim, 0, count * block), sizes);
  Expr partials = squeeze(createReduce(combiner, blocks, within), {dim + 1});
  Expr total = createReduce(combiner, partials, {dim});
  Index rest = mod(x.size(dim), block);
  if (rest == 0)
    return total;
  return map(combiner, {total, createReduce(combiner, slice(x, dim, count * block, rest), dims)});
}

} // namespace

std::string Expr::describe() const {
  return fusejit::describe(
      TensorView{nullptr, dtype(), evaluate(sizes(), assumptions().symbolHints())});
}

Expr Builder::constant(const Tensor &tensor) {
  Node *node = position->graph().createConstant(tensor)->insertBefore(position);
  return {this, node->output()};
}

Expr Builder::index(const Index &value, const Indices &sizes) {
  if (value.isConstant() && sizes.empty())
    return scalar(Scalar::fromInt(value.constant()));
  return create(kindOf(Primitive::Index), {}, DType::Int64, sizes, {{"value", Indices{value}}});
}

Expr Builder::create(const std::string &kind, std::span<const Expr> operands, DType dtype,
                     Indices sizes, std::vector<std::pair<std::string, Attribute>> attributes) {
  if (sizes.size() > maxRank)
    fail("a tensor would have {} dimensions; the limit is {}", sizes.size(), maxRank);
  if (isEmpty(sizes) && std::ranges::all_of(sizes, &Index::isConstant))
    return constant(Tensor::empty(dtype, evaluate(sizes, {})));
  if (isEmpty(sizes) && kind != kindOf(Primitive::View) && kind != kindOf(Primitive::Index))
    return view(scalar(Scalar::fromInt(0, dtype)), sizes, {});
  Node *node = createNode(kind, operands);
  for (auto &[name, attribute] : attributes)
    node->set(std::move(name), std::move(attribute));
  return {this, node->addOutput(Type::tensor(dtype, std::move(sizes)))};
}

Node *Builder::createNode(const std::string &kind, std::span<const Expr> operands) {
  Node *node = position->graph().create(kind)->insertBefore(position);
  for (const Expr &operand : operands)
    node->addInput(operand.value);
  node->place = place;
  return node;
}

std::optional<std::vector<ViewStep>> Builder::viewsBetween(const Value *from,
                                                           const Value *to) const {
  std::vector<ViewStep> steps;
  while (to != from) {
    auto found = views.find(to);
    if (found == views.end())
      return std::nullopt;
    steps.insert(steps.begin(), found->second.second);
    to = found->second.first;
  }
  return steps;
}

std::optional<Index> indexOf(Expr x) {
  if (isPrimitive(x.value, Primitive::Index) && x.dtype() == DType::Int64)
    return x.value->node()->indices("value")[0];
  auto scalar = scalarOf(x.value);
  bool fits = scalar && !isFloat(x.dtype()) && (isSigned(x.dtype()) || scalar->toInt() >= 0);
  return fits ? std::optional<Index>(scalar->toInt()) : std::nullopt;
}

Expr map(ScalarOp op, std::vector<Expr> operands) {
  Builder &builder = *operands[0].builder;
  DType dtype = operands.back().dtype();
  if (!accepts(op, dtype))
    fail("{} is not defined for {} tensors", info(op).name, toString(dtype));
  Indices sizes = broadcastTogether(operands);
  if (auto index = foldIndexArithmetic(op, operands, sizes))
    return builder.index(*index, sizes);
  return builder.create(kindOf(op), operands, isComparison(op) ? DType::Bool : dtype, sizes);
}

Expr cast(Expr x, DType dtype) {
  if (x.dtype() == dtype)
    return {x.builder, x.value};
  if (auto scalar = scalarOf(x.value))
    return x.builder->scalar(scalar->cast(dtype));
  return x.builder->create(kindOf(ScalarOp::Cast), {&x, 1}, dtype, x.sizes());
}

Expr view(Expr x, const Indices &sizes, const Indices &indexMap) {
  if (sizes == x.sizes() && indexMap == coordinatesOf(sizes))
    return {x.builder, x.value};
  auto value = x.dtype() == DType::Int64 ? indexOf(x) : std::nullopt;
  Expr result = value && value->complexity() <= mostComplexIndex
                    ? x.builder->index(applyMap({*value}, indexMap)[0], sizes)
                    : x.builder->create(kindOf(Primitive::View), {&x, 1}, x.dtype(), sizes,
                                        {{"map", indexMap}});
  x.builder->views[result.value] = {x.value, {sizes, indexMap}};
  return result;
}

Index gatheredIndex(size_t position) {
  return Index(Variable{Variable::Kind::Gathered, static_cast<int>(position)});
}

Expr gather(Expr x, const Indices &sizes, const Indices &indexMap,
            const std::vector<Expr> &indices) {
  Indices coordinates = coordinatesOf(sizes);
  std::vector<Expr> operands{x};
  Indices gathered;
  for (const Expr &index : indices) {
    if (auto value = indexOf(index)) {
      gathered.push_back(applyMap({*value}, broadcastCoordinates(coordinates, index.sizes()))[0]);
    } else {
      gathered.push_back(gatheredIndex(operands.size() - 1));
      operands.push_back(index);
    }
  }
  Indices resolved = applyMap(indexMap, coordinates, gathered);
  if (operands.size() == 1)
    return view(x, sizes, resolved);
  return x.builder->create(kindOf(Primitive::Gather), operands, x.dtype(), sizes,
                           {{"map", resolved}});
}

Expr concat(const std::vector<Expr> &pieces, size_t dim) {
  const Expr &first = pieces.front();
  Assumptions &assumptions = first.assumptions();
  std::vector<Expr> kept;
  Index total = 0;
  for (const Expr &piece : pieces) {
    bool fits = piece.rank() == first.rank();
    for (size_t i = 0; fits && i < piece.rank(); ++i)
      fits = i == dim || assumptions.equal(piece.size(i), first.size(i));
    if (!fits)
      fail("cannot join {} and {} along dimension {}", first.describe(), piece.describe(), dim);
    if (assumptions.equal(piece.size(dim), 0))
      continue;
    kept.push_back(withSizes(piece, withSize(first.sizes(), dim, piece.size(dim))));
    total = total + piece.size(dim);
  }
  if (kept.size() <= 1)
    return kept.empty() ? first : kept[0];
  return first.builder->create(kindOf(Primitive::Concat), kept, first.dtype(),
                               withSize(first.sizes(), dim, total),
                               {{"dim", Datum(static_cast<int64_t>(dim))}});
}

Expr reduce(ScalarOp combiner, Expr x, std::vector<size_t> dims) {
  constexpr int64_t fewResults = 8;
  constexpr int64_t blockElements = 1 << 14;
  size_t singles = std::erase_if(dims, [&](size_t dim) { return x.size(dim) == 1; });
  std::ranges::sort(dims);
  if (dims.empty())
    return singles > 0 ? combinedAlone(combiner, x) : x;
  Assumptions &assumptions = x.assumptions();
  std::span<const Index> sizes = x.sizes();
  int64_t outer = assumptions.hint(product(sizes.first(dims[0])));
  int64_t inner = std::max<int64_t>(1, assumptions.hint(product(sizes.subspan(dims[0] + 1))));
  int64_t block = std::max<int64_t>(dims.size() > 1 ? 1 : 64, blockElements / inner);
  if (outer < fewResults && x.rank() < maxRank && assumptions.hint(sizes[dims[0]]) >= 8 * block)
    return reduceInBlocks(combiner, x, dims, block);
  return createReduce(combiner, x, dims);
}

Expr scan(ScalarOp combiner, Expr x, size_t dim) {
  if (x.size(dim) == 1)
    return combinedAlone(combiner, x);
  return x.builder->create(
      kindOf(Primitive::Scan), {&x, 1}, x.dtype(), x.sizes(),
      {{"op", Datum(std::string(info(combiner).name))}, {"dim", Datum(static_cast<int64_t>(dim))}});
}

Expr matmul(Expr a, Expr b) {
  Assumptions &assumptions = a.assumptions();
  auto mismatch = [&] { fail("cannot multiply {} by {}", a.describe(), b.describe()); };
  if (!assumptions.equal(a.sizes().back(), b.size(b.rank() - 2)))
    mismatch();
  Indices left = a.sizes();
  Indices right = withSize(b.sizes(), b.rank() - 2, left.back());
  for (size_t back = 3; back <= std::min(left.size(), right.size()); ++back) {
    Index &x = left[left.size() - back];
    Index &y = right[right.size() - back];
    if (x == 1 || y == 1)
      continue;
    if (assumptions.equal(x, y))
      y = x;
    else if (assumptions.equal(x, 1))
      x = 1;
    else if (assumptions.equal(y, 1))
      y = 1;
    else
      mismatch();
  }
  std::array operands{withSizes(a, left), withSizes(b, right)};
  // Tiles pay only for floats, and only with several columns and several terms.
  if (!isFloat(a.dtype()) || right.back() == 1 || left.back() == 1 || left.back() == 0) {
    Expr terms = unsqueeze(operands[0], a.rank()) * unsqueeze(operands[1], b.rank() - 2);
    return squeeze(reduce(ScalarOp::Add, terms, {terms.rank() - 2}), {terms.rank() - 2});
  }
  left.back() = right[right.size() - 2] = 1;
  return a.builder->create(kindOf(Primitive::Matmul), operands, a.dtype(),
                           *broadcastSizes(left, right));
}

} // namespace fusejit
