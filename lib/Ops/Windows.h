#pragma once

#include "Families.h"

// The sliding windows of convolution and pooling, over tensors of [batch, channel, spatial...].

namespace fusejit {

/// How windows lie along one spatial dimension.
struct WindowAxis {
  Index taps;
  Index stride = 1, dilation = 1;
  /// The padding.
  Index before = 0, after = 0;
  /// How many windows there are.
  Index count = 0;
  /// Whether `count` windows share the dimension out evenly, each with at most `taps` elements.
  bool adaptive = false;

  Index span() const { return (taps - 1) * dilation + 1; }
};
using WindowAxes = std::vector<WindowAxis>;

/// A list with one item for each of `count` dimensions, from that or from one item for all. An
/// empty list stands for `fallback`.
Indices perAxis(const Indices &given, size_t count, std::string_view name,
                const std::optional<Indices> &fallback = {});
/// Checks the arguments, which each have one item for each axis.
WindowAxes makeAxes(Assumptions &assumptions, const Indices &taps, const Indices &strides,
                    const Indices &dilations, const Indices &padding);
/// The same from ONNX's attributes, whose lists may be empty.
WindowAxes makeOnnxAxes(Expr x, const Indices &taps, const Indices &strides,
                        const Indices &dilations, const Indices &pads, std::string_view autoPad);
/// Splits `total` between the two ends. The odd one goes after, or else before.
void padEvenly(WindowAxis &axis, const Index &total, bool oddAfter);
/// Sets each axis's count. If it `roundsUp`, a last window may reach past the padding.
void countWindows(Expr x, WindowAxes &axes, bool roundsUp = false);

/// Calls `body` with a batch dimension, which PyTorch's ops let an input of `axes` dimensions omit.
std::vector<Expr> batched(Expr x, size_t axes, const std::function<std::vector<Expr>(Expr)> &body);
/// `x` with its channels last, in memory as well.
Expr channelsLast(Expr x);
/// The view that undoes that order.
Expr channelsSecond(Expr x);
/// Pads the dimensions from `first` on as far as the windows reach.
Expr padForWindows(Expr x, size_t first, const WindowAxes &axes, Expr fill);

/// Combines the elements of each window. A small window is spelled out tap by tap, so that it is
/// elementwise work. A large one is a reduction.
class Windows {
public:
  /// Each channel of `x` serves `repeats` channels of the result.
  Windows(Expr x, const WindowAxes &axes, Expr fill, const Index &repeats = 1);

  /// One tap of every window, or else all taps, in further dimensions.
  struct Tap {
    /// What the window holds there. Outside the input that is the fill, or else is not used.
    Expr value;
    /// The tap's coordinates within the window.
    Indices within;
  };
  /// Gives a tensor of [batch, channel, windows...]. A `weight` multiplies each term.
  Expr combine(ScalarOp op, const std::function<Expr(const Tap &)> &term,
               const std::function<Expr(const Tap &)> &weight = {}) const;

  /// The element of [channel, taps...] for each of the tap's.
  static Expr weightOf(const Tap &tap, Expr weights);
  /// The tap's offset in the input's spatial dimensions, or `outside` where it lies in the padding.
  Expr offsetOf(const Tap &tap, const Indices &strides, Expr outside) const;
  /// How many of each window's taps lie in the input, or in the input and its padding.
  Expr tapsInside(bool countsPadding) const;

private:
  /// The tap's position along an axis, and the nearest that is in both its window and the input.
  std::pair<Index, Index> locate(size_t axis, const Indices &within) const;
  Expr maskPadding(Expr value, const Indices &within, size_t axis, Expr outside) const;
  Tap read(const Indices &sizes, const Indices &within) const;

  WindowAxes axes;
  Indices inputSizes, resultSizes;
  Expr source, fill;
  Index repeats;
  /// Whether `source` holds the padding.
  bool isPadded = false;
  bool reduces;
};

} // namespace fusejit
