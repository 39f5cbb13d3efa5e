#include "ListOps.h"

#include "fusejit/Ops/Views.h"
#include "fusejit/Runtime/NativeSteps.h"

#include <numeric>

namespace fusejit {
namespace {

Dims without(const Dims &dims, size_t dim) {
  Dims rest;
  for (size_t i = 0; i < dims.size(); ++i)
    if (i != dim)
      rest.append(dims[i]);
  return rest;
}

std::optional<Abstract> unbind(const Tensor &whole, int64_t along) {
  if (whole.rank() == 0)
    return std::nullopt;
  size_t dim = wrapDim(along, whole.rank());
  Tensor piece = whole;
  piece.sizes = without(whole.sizes, dim);
  piece.strides = without(whole.strides, dim);
  Abstract list = Abstract::container(Type::Kind::List, {});
  for (int64_t i = 0; i < whole.sizes[dim]; ++i) {
    piece.data = whole.as<char>() + i * whole.strides[dim] * byteSize(whole.dtype);
    list.mutableItemsOf(Type::Kind::List).emplace_back(std::make_shared<Tensor>(piece));
  }
  return list;
}

std::optional<Abstract> join(std::span<const Abstract> list, int64_t along, bool stacks,
                             Threads &threads) {
  std::vector<TensorView> pieces;
  pieces.reserve(list.size());
  for (const Abstract &item : list)
    pieces.push_back(*item.get<LiveTensor>());
  // A tensor of shape [0] may join others of any rank, which the op's definition sorts out.
  if (pieces.empty() || (!stacks && (pieces[0].rank() == 0 || pieces[0].sizes == Dims{0})))
    return std::nullopt;
  const TensorView &first = pieces[0];
  size_t dim = wrapDim(along, first.rank() + stacks);
  Dims across = stacks ? first.sizes : without(first.sizes, dim);
  int64_t total = 0;
  for (const TensorView &piece : pieces) {
    if (piece.dtype != first.dtype || piece.rank() != first.rank() ||
        (stacks ? piece.sizes : without(piece.sizes, dim)) != across)
      return std::nullopt;
    total += stacks ? 1 : piece.sizes[dim];
  }
  Dims sizes;
  for (size_t i = 0; i <= across.size(); ++i)
    sizes.append(i == dim ? total : across[i - (i > dim)]);
  auto result = std::make_shared<Tensor>(Tensor::empty(first.dtype, sizes));
  std::vector<uint32_t> numbers(pieces.size());
  std::ranges::iota(numbers, 0);
  if (result->numel() > 0)
    joinPieces({pieces.data(), numbers}, *result, dim, stacks, threads);
  return result;
}

} // namespace

std::optional<Abstract> applyListOp(const Schema &schema, std::span<const Abstract> arguments,
                                    Threads &threads) {
  bool stacks = schema.name == "aten::stack";
  if (schema.name == "aten::unbind")
    return unbind(*arguments[0].get<LiveTensor>(), arguments[1].get<Index>().constant());
  if (stacks || schema.name == "aten::cat" || schema.name.starts_with("aten::concat"))
    return join(arguments[0].items(), arguments[1].get<Index>().constant(), stacks, threads);
  return std::nullopt;
}

} // namespace fusejit
