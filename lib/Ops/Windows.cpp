#include "Windows.h"

#include "fusejit/Ops/Strides.h"

#include <algorithm>
#include <numeric>

namespace fusejit {
namespace {

constexpr int64_t mostTapsSpelledOut = 49;
/// With fewer, vectors run along the last spatial dimension.
constexpr int64_t fewestVectorChannels = 8;

/// The first position of a window, and the one past the last that it may read.
std::pair<Index, Index> boundsOf(const WindowAxis &axis, const Index &window, const Index &size) {
  if (axis.adaptive)
    return {floorDiv(window * size, axis.count), ceilDiv((window + 1) * size, axis.count)};
  return {window * axis.stride - axis.before, size};
}

} // namespace

Indices perAxis(const Indices &given, size_t count, std::string_view name,
                const std::optional<Indices> &fallback) {
  if (given.empty() && fallback)
    return perAxis(*fallback, count, name);
  if (given.size() != 1 && given.size() != count)
    fail("'{}' has {} items for {} spatial dimensions", name, given.size(), count);
  return given.size() == count ? given : Indices(count, given[0]);
}

WindowAxes makeAxes(Assumptions &assumptions, const Indices &taps, const Indices &strides,
                    const Indices &dilations, const Indices &padding) {
  WindowAxes axes;
  for (size_t i = 0; i < taps.size(); ++i) {
    auto positive = [&](const Index &value, std::string_view name) {
      if (assumptions.less(value, 1))
        fail("the {} must be at least 1, but is {}", name, assumptions.hint(value));
      return value;
    };
    if (assumptions.less(padding[i], 0))
      fail("the padding must not be negative, but is {}", assumptions.hint(padding[i]));
    axes.push_back({positive(taps[i], "kernel size"),
                    assumptions.pin(positive(strides[i], "stride")),
                    assumptions.pin(positive(dilations[i], "dilation")), padding[i], padding[i]});
  }
  return axes;
}

void padEvenly(WindowAxis &axis, const Index &total, bool oddAfter) {
  axis.before = floorDiv(total + (oddAfter ? 0 : 1), 2);
  axis.after = total - axis.before;
}

WindowAxes makeOnnxAxes(Expr x, const Indices &taps, const Indices &strides,
                        const Indices &dilations, const Indices &pads, std::string_view autoPad) {
  size_t count = taps.size();
  if (count == 0 || x.rank() != count + 2)
    fail("a kernel of {} dimensions does not fit {}", count, x.describe());
  Indices ends = perAxis(pads, 2 * count, "pads", Indices{0});
  WindowAxes axes = makeAxes(x.assumptions(), taps, perAxis(strides, count, "strides", Indices{1}),
                             perAxis(dilations, count, "dilations", Indices{1}), ends);
  for (size_t i = 0; i < count; ++i) {
    WindowAxis &axis = axes[i];
    const Index &size = x.size(2 + i);
    if (autoPad == "SAME_UPPER" || autoPad == "SAME_LOWER")
      padEvenly(axis, max((ceilDiv(size, axis.stride) - 1) * axis.stride + axis.span() - size, 0),
                autoPad == "SAME_UPPER");
    else if (autoPad == "VALID")
      axis.before = axis.after = 0;
    else if ((autoPad != "NOTSET" && !autoPad.empty()) || x.assumptions().less(ends[count + i], 0))
      fail("cannot pad by {} with auto_pad '{}'", toString(ends), autoPad);
    else
      axis.after = ends[count + i];
  }
  return axes;
}

void countWindows(Expr x, WindowAxes &axes, bool roundsUp) {
  Assumptions &assumptions = x.assumptions();
  for (size_t i = 0; i < axes.size(); ++i) {
    WindowAxis &axis = axes[i];
    const Index &size = x.size(2 + i);
    Index room = size + axis.before + axis.after - axis.span() + (roundsUp ? axis.stride - 1 : 0);
    bool seesOnlyPadding = assumptions.less(size, 1) && !assumptions.equal(x.size(0), 0);
    if (seesOnlyPadding || assumptions.less(room, 0))
      fail("a window of {} does not fit in dimension {} of {}, padded by {} and {}",
           assumptions.hint(axis.span()), 2 + i, x.describe(), assumptions.hint(axis.before),
           assumptions.hint(axis.after));
    axis.count = floorDiv(room, axis.stride) + 1;
    if (roundsUp)
      axis.count = min(axis.count, ceilDiv(size + axis.before, axis.stride));
  }
}

std::vector<Expr> batched(Expr x, size_t axes, const std::function<std::vector<Expr>(Expr)> &body) {
  if (x.rank() == axes + 2)
    return body(x);
  if (x.rank() != axes + 1)
    fail("expected {} or {} dimensions, but got {}", axes + 1, axes + 2, x.describe());
  std::vector<Expr> results = body(unsqueeze(x, 0));
  for (Expr &result : results)
    result = squeeze(result, {0});
  return results;
}

Expr channelsLast(Expr x) { return map(ScalarOp::Copy, {permute(x, channelsLastOrder(x.rank()))}); }

Expr channelsSecond(Expr x) {
  std::vector<size_t> order = allDims(x);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return permute(x, order);
}

Expr padForWindows(Expr x, size_t first, const WindowAxes &axes, Expr fill) {
  for (size_t i = axes.size(); i-- > 0;) {
    const WindowAxis &axis = axes[i];
    size_t dim = first + i;
    Index needed = (axis.count - 1) * axis.stride + axis.span() - axis.before - x.size(dim);
    // The stated padding is the same for every size, so a symbolic one needs no guard.
    Index after = needed.isConstant() || x.assumptions().less(axis.after, needed) ? max(needed, 0)
                                                                                  : axis.after;
    auto border = [&](const Index &width) { return expand(fill, withSize(x.sizes(), dim, width)); };
    x = concat({border(axis.before), x, border(after)}, dim);
  }
  return x;
}

Windows::Windows(Expr x, const WindowAxes &axes, Expr fill, const Index &repeats)
    : axes(axes), inputSizes(x.sizes().begin() + 2, x.sizes().end()),
      resultSizes{x.size(0), x.size(1) * repeats}, source(x), fill(fill), repeats(repeats) {
  Index taps = 1;
  for (const WindowAxis &axis : axes) {
    resultSizes.push_back(axis.count);
    taps = taps * axis.taps;
  }
  bool isOneWindow = product(std::span(resultSizes).subspan(2)) == 1;
  reduces = isOneWindow || !taps.isConstant() || taps.constant() > mostTapsSpelledOut;
  if (isOneWindow)
    return;
  // Clamped positions cost nothing for a vector of channels, but would scatter one of pixels.
  if (x.assumptions().hint(x.size(1)) >= fewestVectorChannels) {
    source = channelsSecond(channelsLast(x));
  } else if (std::ranges::none_of(axes, &WindowAxis::adaptive)) {
    source = map(ScalarOp::Copy, {padForWindows(x, 2, axes, fill)});
    isPadded = true;
  }
}

std::pair<Index, Index> Windows::locate(size_t axis, const Indices &within) const {
  auto [start, end] = boundsOf(axes[axis], coordinatesOf(resultSizes)[2 + axis], inputSizes[axis]);
  Index position = start + within[axis] * axes[axis].dilation;
  return {position, min(max(position, 0), end - 1)};
}

Expr Windows::maskPadding(Expr value, const Indices &within, size_t axis, Expr outside) const {
  auto [position, nearest] = locate(axis, within);
  if (position == nearest)
    return value;
  Indices sizes(value.rank(), 1);
  sizes[2 + axis] = axes[axis].count;
  if (reduces)
    sizes[resultSizes.size() + axis] = axes[axis].taps;
  // Unlike a comparison, this is never folded to a table, so a schedule can see where it is false.
  Expr isOutside = fill.builder->create(kindOf(Primitive::Index), {}, DType::Bool, sizes,
                                        {{"value", Indices{position - nearest}}});
  return where(isOutside, outside, value);
}

Windows::Tap Windows::read(const Indices &sizes, const Indices &within) const {
  Indices at = coordinatesOf(sizes);
  at.resize(resultSizes.size());
  at[1] = floorDiv(at[1], repeats);
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    auto [position, nearest] = locate(axis, within);
    at[2 + axis] = isPadded ? position + axes[axis].before : nearest;
  }
  Expr value = view(source, sizes, at);
  for (size_t axis = reduces ? 0 : axes.size() - 1; !isPadded && axis < axes.size(); ++axis)
    value = maskPadding(value, within, axis, fill);
  return {value, within};
}

Expr Windows::combine(ScalarOp op, const std::function<Expr(const Tap &)> &term,
                      const std::function<Expr(const Tap &)> &weight) const {
  auto weighted = [&](const Tap &tap) { return weight ? term(tap) * weight(tap) : term(tap); };
  Indices taps;
  for (const WindowAxis &axis : axes)
    taps.push_back(axis.taps);
  if (reduces) {
    Indices sizes = resultSizes;
    sizes.append_range(taps);
    Indices at = coordinatesOf(sizes);
    std::vector<size_t> dims(axes.size());
    std::ranges::iota(dims, resultSizes.size());
    Tap all = read(sizes, {at.end() - std::ssize(axes), at.end()});
    return squeeze(reduce(op, expand(weighted(all), sizes), dims), dims);
  }
  // A whole line that lies in the padding is masked once, so that few masks are live at a time.
  Indices within(axes.size());
  std::function<Expr(size_t)> combineFrom = [&](size_t axis) {
    std::optional<Expr> total;
    for (int64_t position = 0; position < taps[axis].constant(); ++position) {
      within[axis] = position;
      if (axis + 1 < axes.size()) {
        Expr part = combineFrom(axis + 1);
        Expr identity = fill.builder->scalar(identityOf(op, part.dtype()));
        part = isPadded ? part : maskPadding(part, within, axis, identity);
        total = total ? map(op, {*total, part}) : part;
      } else if (Tap tap = read(resultSizes, within); total && weight && isFloat(total->dtype())) {
        total = fma(term(tap), weight(tap), *total);
      } else {
        total = total ? map(op, {*total, weighted(tap)}) : weighted(tap);
      }
    }
    return expand(*total, resultSizes);
  };
  return combineFrom(0);
}

Expr Windows::weightOf(const Tap &tap, Expr weights) {
  Indices sizes = tap.value.sizes();
  sizes[0] = 1;
  std::fill_n(sizes.begin() + 2, tap.within.size(), 1);
  Indices at = tap.within;
  at.insert(at.begin(), coordinatesOf(sizes)[1]);
  return view(weights, sizes, at);
}

Expr Windows::offsetOf(const Tap &tap, const Indices &strides, Expr outside) const {
  Index offset = 0;
  for (size_t axis = 0; axis < axes.size(); ++axis)
    offset = offset + locate(axis, tap.within).first * strides[axis];
  Indices sizes = tap.value.sizes();
  sizes[0] = sizes[1] = 1;
  Expr value = fill.builder->index(offset, sizes);
  for (size_t axis = 0; axis < axes.size(); ++axis)
    value = maskPadding(value, tap.within, axis, outside);
  return value;
}

Expr Windows::tapsInside(bool countsPadding) const {
  Indices sizes = resultSizes;
  sizes[0] = sizes[1] = 1;
  Index total = 1;
  for (size_t i = 0; i < axes.size(); ++i) {
    const WindowAxis &axis = axes[i];
    auto [start, end] = boundsOf(axis, coordinatesOf(sizes)[2 + i], inputSizes[i]);
    Index skipped = countsPadding ? 0 : max(ceilDiv(-start, axis.dilation), 0);
    Index reached = ceilDiv(end + (countsPadding ? axis.after : 0) - start, axis.dilation);
    total = total * max(min(reached, axis.taps) - skipped, 0);
  }
  return fill.builder->index(total, total.isConstant() ? Indices() : sizes);
}

} // namespace fusejit
