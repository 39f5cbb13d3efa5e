#include "ResultLayouts.h"

#include "fusejit/Ops/Strides.h"
#include "fusejit/Ops/Views.h"
#include "fusejit/Support/Check.h"

#include <algorithm>
#include <ranges>

namespace fusejit {
namespace {

using Order = std::vector<size_t>;

Order following(const NewResult &result, std::ranges::range auto &&arguments) {
  std::vector<StridedSizes> operands;
  for (const Abstract &argument : arguments)
    if (const auto *x = std::get_if<TensorObject>(&argument);
        x && x->sizes().size() <= result.rank())
      operands.push_back({x->sizes(), x->layout().strides});
  return pointwiseOrder(result.assumptions(), result.made.sizes(), operands);
}

Order likeOperands(const NewResult &result) { return following(result, result.arguments); }

Order likeOperandsFromLast(const NewResult &result) {
  return following(result, std::views::reverse(result.arguments));
}

Order likeFirst(const NewResult &result) { return following(result, result.arguments.first(1)); }

/// The powers of two are contiguous, whatever their exponents are.
Order scaledByPowers(const NewResult &result) {
  std::vector<StridedSizes> operands;
  for (size_t i : {0, 1})
    if (const auto *x = std::get_if<TensorObject>(&result.arguments[i]))
      operands.push_back(
          {x->sizes(), i == 0 ? x->layout().strides : contiguousStrides(x->sizes())});
  return pointwiseOrder(result.assumptions(), result.made.sizes(), operands);
}

Order scaledByNumber(const NewResult &result) {
  bool scales = result.tensor(0).sizes().empty() || result.tensor(1).sizes().empty();
  return scales ? likeOperands(result) : Order();
}

/// Further operands are joined to the first by `cat`.
Order differences(const NewResult &result) {
  bool joins = std::ranges::any_of(result.arguments.subspan(1), &Abstract::isTensor);
  return joins && result.arguments[1].get<Index>() != 0 ? Order() : likeFirst(result);
}

/// A quarter turn is a flip and a transposition, and no turn is a contiguous copy.
Order rotated(const NewResult &result) {
  int64_t turns = result.assumptions().pin(result.arguments[1].get<Index>());
  if (turns % 4 == 0)
    return {};
  const TensorObject &x = result.tensor(0);
  Order order =
      pointwiseOrder(result.assumptions(), x.sizes(), {{{x.sizes(), x.layout().strides}}});
  auto placeOf = [&](int64_t axis) {
    if (const Abstract &dims = result.arguments[2]; dims.isSequence())
      axis = result.assumptions().pin(dims.items()[axis].get<Index>());
    return std::ranges::find(order, wrapDim(axis, order.size()));
  };
  if (turns % 2 != 0)
    std::iter_swap(placeOf(0), placeOf(1));
  return order;
}

/// As a pointwise op on the source, with a stride of 0 where it is indexed, and on the indices.
Order indexed(const NewResult &result) {
  const TensorObject &source = result.tensor(0);
  const std::vector<Abstract> &subscripts = result.arguments[1].items();
  Indices strides;
  std::vector<StridedSizes> operands(1);
  std::optional<size_t> at;
  for (size_t dim = 0; dim < source.sizes().size(); ++dim) {
    if (dim >= subscripts.size() || !subscripts[dim].is<TensorObject>()) {
      strides.push_back(source.layout().strides[dim]);
      continue;
    }
    const auto &indices = subscripts[dim].get<TensorObject>();
    operands.push_back({indices.sizes(), indices.layout().strides});
    at = at.value_or(strides.size()) == strides.size() ? strides.size() : 0;
  }
  size_t after = strides.size() - at.value_or(0);
  for (auto &[sizes, own] : operands) {
    sizes.insert(sizes.end(), after, 1);
    own.insert(own.end(), after, 0);
  }
  strides.insert(strides.end() - static_cast<ptrdiff_t>(after), result.rank() - strides.size(), 0);
  operands[0] = {result.made.sizes(), strides};
  return pointwiseOrder(result.assumptions(), result.made.sizes(), operands);
}

/// Channels-last if the result has `rank` dimensions and `x` suggests that format.
Order channelsLastAs(const NewResult &result, const TensorObject &x, size_t rank) {
  Order order = channelsLastOrder(rank);
  return result.rank() == rank && suggestsOrder(result.assumptions(), x, order) ? order : Order();
}

template <size_t Rank>
Order keepsFormat(const NewResult &result) {
  return channelsLastAs(result, result.tensor(0), Rank);
}

Order keepsEitherFormat(const NewResult &result) {
  return result.rank() == 5 ? keepsFormat<5>(result) : keepsFormat<4>(result);
}

/// One that only cuts is a copy of a slice.
Order paddedByConstant(const NewResult &result) {
  bool adds = std::ranges::any_of(result.arguments[1].items(), [&](const Abstract &amount) {
    return result.assumptions().less(0, amount.get<Index>());
  });
  if (adds)
    return keepsEitherFormat(result);
  const Indices &sizes = result.made.sizes();
  return pointwiseOrder(result.assumptions(), sizes,
                        {{{sizes, result.tensor(0).layout().strides}}});
}

Order padded(const NewResult &result) {
  const auto &mode = result.arguments[2].get<std::string>();
  return mode == "constant"   ? paddedByConstant(result)
         : mode == "circular" ? Order()
                              : keepsEitherFormat(result);
}

/// Without dimensions, it rolls a flat copy.
Order rolled(const NewResult &result) {
  const Abstract &dims = result.arguments[2];
  return dims.isSequence() && dims.items().empty() ? Order() : keepsEitherFormat(result);
}

Order raised(const NewResult &result) {
  return result.arguments[0].is<TensorObject>() ? likeOperands(result) : Order();
}

/// Channels-last if all pieces are.
Order formatOfPieces(const NewResult &result, size_t rank) {
  if (rank != 4 && rank != 5)
    return {};
  Order order = channelsLastOrder(rank);
  bool allSuggestIt = std::ranges::all_of(result.arguments[0].items(), [&](const Abstract &piece) {
    return suggestsOrder(result.assumptions(), piece.get<TensorObject>(), order);
  });
  return allSuggestIt ? order : Order();
}

Order concatenated(const NewResult &result) { return formatOfPieces(result, result.rank()); }

/// The pieces are joined along the dimension that follows the new one, which is then split.
Order stacked(const NewResult &result) {
  size_t dim = wrapDim(result.assumptions().pin(result.arguments[1].get<Index>()), result.rank());
  if (dim + 1 == result.rank())
    return {};
  Order order;
  for (size_t old : formatOfPieces(result, result.rank() - 1)) {
    if (old <= dim)
      order.push_back(old);
    if (old >= dim)
      order.push_back(old + 1);
  }
  return order;
}

/// Channels-last if the weight is, or a batch of inputs with two or three spatial dimensions.
Order convolved(const NewResult &result) {
  size_t rank = result.tensor(1).sizes().size();
  Order order = channelsLastOrder(rank);
  if (!suggestsOrder(result.assumptions(), result.tensor(1), order))
    return rank > 3 ? channelsLastAs(result, result.tensor(0), rank) : Order();
  if (result.rank() < rank) {
    order = rowMajor(result.rank());
    std::ranges::rotate(order, order.begin() + 1);
  }
  return order;
}

Order flashAttention(const NewResult &result) {
  return result.position == 0 ? likeFirst(result) : Order{0, 2, 1};
}

/// PyTorch takes its flash kernel for equal batches of heads whose rows are equally long and dense.
Order attention(const NewResult &result) {
  Assumptions &assumptions = result.assumptions();
  const Indices &query = result.tensor(0).sizes();
  auto suitsFlash = [&](const Abstract &operand) {
    const auto &x = operand.get<TensorObject>();
    return query.size() == 4 && x.sizes().size() == 4 &&
           assumptions.equal(x.sizes()[0], query[0]) && assumptions.equal(x.sizes()[3], query[3]) &&
           assumptions.equal(x.layout().strides[3], 1);
  };
  return std::ranges::all_of(result.arguments.first(3), suitsFlash) ? likeFirst(result) : Order();
}

Order timeFirst(const NewResult &result) {
  bool batchFirst =
      result.schema.arguments.back().name == "batch_first" && result.arguments.back().get<bool>();
  return batchFirst && result.position == 0 && result.rank() == 3 ? Order{1, 0, 2} : Order();
}

Order framesFirst(const NewResult &result) {
  Order order = rowMajor(result.rank());
  std::iter_swap(order.end() - 3, order.end() - 2);
  return order;
}

struct Ruled {
  LayoutRule rule;
  std::string_view names;
};

constexpr Ruled rules[] = {
    {nullptr, " masked_fill log_sigmoid "},
    {raised, " pow float_power "},
    {likeOperandsFromLast, " rsub "},
    {likeFirst, " flip fliplr flipud sort argsort msort index_put _index_put_impl index_fill put "
                "select_scatter slice_scatter diagonal_scatter native_dropout addr kron "},
    {scaledByPowers, " ldexp "},
    {scaledByNumber, " inner "},
    {differences, " diff "},
    {rotated, " rot90 "},
    {indexed, " index "},
    {keepsFormat<3>,
     " avg_pool1d adaptive_avg_pool1d adaptive_max_pool1d max_pool1d_with_indices "},
    {keepsFormat<4>, " avg_pool2d adaptive_avg_pool2d _adaptive_avg_pool2d adaptive_max_pool2d "
                     "max_pool2d max_pool2d_with_indices max_unpool2d reflection_pad2d "
                     "replication_pad2d upsample_nearest2d _upsample_nearest_exact2d "
                     "upsample_bilinear2d _upsample_bilinear2d_aa upsample_bicubic2d "
                     "_upsample_bicubic2d_aa _upsample_lanczos2d_aa "},
    {keepsFormat<5>, " max_pool3d max_pool3d_with_indices reflection_pad3d replication_pad3d "
                     "upsample_nearest3d _upsample_nearest_exact3d upsample_trilinear3d "},
    {keepsEitherFormat, " batch_norm native_batch_norm _native_batch_norm_legit "
                        "_native_batch_norm_legit_no_training group_norm native_group_norm "
                        "__interpolate pixel_shuffle pixel_unshuffle "
                        "channel_shuffle "},
    {rolled, " roll "},
    {paddedByConstant, " constant_pad_nd "},
    {padded, " pad "},
    {stacked, " stack "},
    {concatenated, " cat concat concatenate hstack vstack dstack row_stack column_stack "},
    {convolved, " conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d "
                "convolution _convolution _convolution_mode "},
    {attention, " scaled_dot_product_attention "},
    {flashAttention, " _scaled_dot_product_flash_attention_for_cpu "},
    {timeFirst, " lstm gru rnn_tanh rnn_relu "},
    {framesFirst, " stft "},
};

} // namespace

LayoutRule layoutRuleOf(const Schema &schema, bool isPointwise) {
  if (constexpr std::string_view space = "aten::"; schema.name.starts_with(space)) {
    std::string word = fmt::format(" {} ", schema.name.substr(space.size()));
    for (const auto &[rule, names] : rules)
      if (names.contains(word))
        return rule;
  }
  if (isPointwise)
    return likeOperands;
  // A conversion follows the tensor that it converts.
  bool converts = std::ranges::contains(schema.arguments, "memory_format", &Schema::Argument::name);
  return converts ? likeFirst : nullptr;
}

} // namespace fusejit
