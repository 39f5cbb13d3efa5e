// Non-maximum suppression, and the pooling of regions of interest.

#include "Families.h"
#include "Transfer.h"

#include <algorithm>
#include <cmath>

namespace fusejit {
namespace {

/// Calls `body` with a zero of the type that `tensor` is computed in.
template <typename Body>
void withFloatOf(const Tensor &tensor, Body body) {
  if (!isFloat(tensor.dtype))
    fail("expected a floating-point tensor, but got {}", describe(tensor));
  tensor.dtype == DType::Float64 ? body(0.0) : body(0.0F);
}

template <typename T>
struct Box {
  T left, top, right, bottom;
  T area() const { return (right - left) * (bottom - top); }
};

/// From the highest score down, keeps up to `limit` boxes that overlap no kept one too much.
template <typename T>
std::vector<int64_t> suppress(const Box<T> *boxes, const Row &scores, double mostOverlap,
                              int64_t limit, std::optional<double> scoreToBeat) {
  std::vector<Keyed> order;
  readKeys(scores, /*descending=*/true, order);
  if (scoreToBeat)
    std::erase_if(order,
                  [&](const Keyed &item) { return !(scores.at<T>(item.position) > *scoreToBeat); });
  sortKeys(order);
  std::vector<int64_t> kept;
  std::vector<Box<T>> keptBoxes;
  for (auto item = order.begin(); item != order.end() && std::ssize(kept) < limit; ++item) {
    const Box<T> &box = boxes[item->position];
    auto hides = [&](const Box<T> &other) {
      T width = std::min(other.right, box.right) - std::max(other.left, box.left);
      T height = std::min(other.bottom, box.bottom) - std::max(other.top, box.top);
      T shared = std::max<T>(0, width) * std::max<T>(0, height);
      return shared / (other.area() + box.area() - shared) > mostOverlap;
    };
    if (std::ranges::any_of(keptBoxes, hides))
      continue;
    kept.push_back(item->position);
    keptBoxes.push_back(box);
  }
  return kept;
}

void nms(NativeCall &call, const Tensor &boxes, const Tensor &scores, double mostOverlap) {
  if (scores.rank() != 1 || boxes.sizes != Dims{scores.numel(), 4})
    fail("{} and {} are not boxes and their scores", describe(boxes), describe(scores));
  withFloatOf(boxes, [&]<typename T>(T) {
    Tensor corners = converted(boxes, computeType(boxes.dtype));
    auto kept = suppress(corners.as<Box<T>>(), Rows(scores, 0)[0], mostOverlap, scores.numel(),
                         std::nullopt);
    std::ranges::copy(kept, call.result(DType::Int64, {std::ssize(kept)}).template as<int64_t>());
  });
}

/// Gives the batch, the class and the box of each that is kept.
void nmsByClass(NativeCall &call, const Tensor &boxes, const Tensor &given,
                std::optional<int64_t> limit, std::optional<double> mostOverlap,
                std::optional<double> scoreToBeat, bool byCentres) {
  if (given.rank() != 3 || boxes.sizes != Dims{given.sizes[0], given.sizes[2], 4})
    fail("{} and {} are not batches of boxes and their scores", describe(boxes), describe(given));
  Tensor corners = copyOf(converted(boxes, DType::Float32));
  for (Box<float> &box : std::span(corners.as<Box<float>>(), corners.numel() / 4)) {
    auto [a, b, c, d] = box;
    box = byCentres ? Box<float>{a - c / 2, b - d / 2, a + c / 2, b + d / 2}
                    : Box<float>{std::min(a, c), std::min(b, d), std::max(a, c), std::max(b, d)};
  }
  Tensor scores = converted(given, DType::Float32);
  Rows rows(scores, 2);
  int64_t classes = scores.sizes[1];
  std::vector<std::vector<int64_t>> kept(rows.length > 0 ? rows.count : 0);
  call.parallel(std::ssize(kept), rows.length * 8, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row)
      kept[row] = suppress(corners.as<Box<float>>() + row / classes * rows.length, rows[row],
                           mostOverlap.value_or(0), limit.value_or(0), scoreToBeat);
  });
  std::vector<int64_t> all;
  for (int64_t row = 0; row < std::ssize(kept); ++row)
    for (int64_t box : kept[row])
      all.insert(all.end(), {row / classes, row % classes, box});
  std::ranges::copy(all, call.result(DType::Int64, {std::ssize(all) / 3, 3}).as<int64_t>());
}

/// Divides each region into bins, and pools bilinear samples in each.
struct RoiAlign {
  double scale;
  int64_t height, width;
  /// Along each side of a bin. Unless it is positive, there is about one for each pixel.
  int64_t samples;
  bool halfPixel, takesMaximum;

  /// The two neighbours of a sample along one side.
  template <typename T>
  struct Sample {
    int64_t low = 0, high = 0;
    T lowWeight = 0, highWeight = 0;
  };

  /// The samples of each bin in turn.
  template <typename T>
  std::vector<Sample<T>> samplesAlong(T from, T to, int64_t bins, int64_t size) const {
    constexpr double mostSamples = 1 << 20;
    T shift = halfPixel ? 0.5 : 0;
    T start = from * static_cast<T>(scale) - shift;
    T length = to * static_cast<T>(scale) - shift - start;
    T bin = (halfPixel ? length : std::max<T>(length, 1)) / static_cast<T>(bins);
    T each = samples > 0 ? static_cast<T>(samples) : std::max<T>(std::ceil(bin), 0);
    if (!(each * static_cast<T>(bins) <= mostSamples))
      fail("a region from {} to {} needs too many samples", from, to);
    auto count = static_cast<int64_t>(each);
    std::vector<Sample<T>> all(bins * count);
    for (int64_t i = 0; i < bins * count; ++i) {
      int64_t which = i / count;
      T at =
          start + static_cast<T>(which) * bin + (static_cast<T>(i % count) + T(0.5)) * bin / each;
      if (!(at >= -1 && at <= static_cast<T>(size)))
        continue;
      int64_t low = std::min(static_cast<int64_t>(std::max<T>(at, 0)), size - 1);
      T beyond = low == size - 1 ? 0 : std::max<T>(at, 0) - static_cast<T>(low);
      all[i] = {low, std::min(low + 1, size - 1), 1 - beyond, beyond};
    }
    return all;
  }

  template <typename T>
  T poolBin(const T *plane, int64_t pitch, std::span<const Sample<T>> rows,
            std::span<const Sample<T>> columns) const {
    if (rows.empty() || columns.empty())
      return 0;
    T pooled = takesMaximum ? -std::numeric_limits<T>::infinity() : 0;
    for (const Sample<T> &y : rows)
      for (const Sample<T> &x : columns) {
        T a = y.lowWeight * x.lowWeight * plane[y.low * pitch + x.low];
        T b = y.lowWeight * x.highWeight * plane[y.low * pitch + x.high];
        T c = y.highWeight * x.lowWeight * plane[y.high * pitch + x.low];
        T d = y.highWeight * x.highWeight * plane[y.high * pitch + x.high];
        pooled = takesMaximum ? std::max({pooled, a, b, c, d}) : pooled + (a + b + c + d);
      }
    return takesMaximum ? pooled : pooled / static_cast<T>(rows.size() * columns.size());
  }

  template <typename T>
  void poolRegion(const Tensor &images, int64_t image, const Box<T> &box, T *pooled) const {
    auto rows = samplesAlong(box.top, box.bottom, height, images.sizes[2]);
    auto columns = samplesAlong(box.left, box.right, width, images.sizes[3]);
    size_t down = rows.size() / height;
    size_t across = columns.size() / width;
    for (int64_t channel = 0; channel < images.sizes[1]; ++channel) {
      const T *plane = images.as<T>() + image * images.strides[0] + channel * images.strides[1];
      for (int64_t y = 0; y < height; ++y)
        for (int64_t x = 0; x < width; ++x)
          *pooled++ = poolBin<T>(plane, images.sizes[3], std::span(rows).subspan(y * down, down),
                                 std::span(columns).subspan(x * across, across));
    }
  }

  void operator()(NativeCall &call, const Tensor &input, const Tensor &regions,
                  const Tensor &owners) const {
    if (input.rank() != 4 || input.sizes[2] == 0 || input.sizes[3] == 0 || height <= 0 ||
        width <= 0 || regions.sizes != Dims{owners.numel(), 4})
      fail("cannot pool the regions {} of {} to {} x {}", describe(regions), describe(input),
           height, width);
    Tensor result = call.result(input.dtype, {owners.numel(), input.sizes[1], height, width});
    if (result.numel() == 0)
      return;
    withFloatOf(input, [&]<typename T>(T) {
      DType dtype = computeType(input.dtype);
      Tensor images = converted(input, dtype);
      Tensor boxes = converted(regions, dtype);
      Tensor numbers = converted(owners, DType::Int64);
      Tensor pooled = dtype == result.dtype ? result : Tensor::empty(dtype, result.sizes);
      int64_t each = result.numel() / owners.numel();
      call.parallel(owners.numel(), each * 16, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i)
          poolRegion(images, checkedIndex(numbers.as<int64_t>()[i], 0, input.sizes[0], false),
                     boxes.as<Box<T>>()[i], pooled.as<T>() + i * each);
      });
      if (pooled.data != result.data)
        copyElements(converted(pooled, result.dtype), result);
    });
  }
};

Type pooledType(Expr input, Expr regions, int64_t height, int64_t width) {
  if (input.rank() != 4 || regions.rank() != 2 || height <= 0 || width <= 0)
    fail("cannot pool the regions {} of {} to {} x {}", regions.describe(), input.describe(),
         height, width);
  return Type::tensor(input.dtype(), {regions.size(0), input.size(1), height, width});
}

} // namespace

void defineDetectionOps(OpRegistry &ops) {
  using T = const Tensor &;
  ops.defineNative("torchvision::nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor",
                   nms);
  ops.defineNative("onnx::NonMaxSuppression(Tensor boxes, Tensor scores, "
                   "Tensor? max_output_boxes_per_class=None, Tensor? iou_threshold=None, "
                   "Tensor? score_threshold=None, *, int center_point_box=0) -> Tensor",
                   nmsByClass);
  ops.defineNative(
      "torchvision::roi_align(Tensor input, Tensor rois, float spatial_scale, int pooled_height, "
      "int pooled_width, int sampling_ratio, bool aligned) -> Tensor",
      [](Expr input, Expr regions, const Abstract &, int64_t height, int64_t width) {
        return pooledType(input, regions, height, width);
      },
      [](NativeCall &call, T input, T regions, double scale, int64_t height, int64_t width,
         int64_t samples, bool aligned) {
        if (regions.rank() != 2 || regions.sizes[1] != 5)
          fail("expected regions of five numbers each, but got {}", describe(regions));
        RoiAlign{scale, height, width, samples, aligned, false}(
            call, input, narrowed(regions, 1, 1, 5), narrowed(regions, 1, 0, 1));
      });
  ops.defineNative(
      "onnx::RoiAlign(Tensor X, Tensor rois, Tensor batch_indices, *, int output_height=1, "
      "int output_width=1, str coordinate_transformation_mode='half_pixel', str mode='avg', "
      "int sampling_ratio=0, float spatial_scale=1.0) -> Tensor",
      [](Expr input, Expr regions, Expr, int64_t height, int64_t width) {
        return pooledType(input, regions, height, width);
      },
      [](NativeCall &call, T input, T regions, T owners, int64_t height, int64_t width,
         const std::string &transformation, const std::string &mode, int64_t samples,
         double scale) {
        if ((mode != "avg" && mode != "max") || !transformation.ends_with("half_pixel"))
          fail("the mode '{}' or the transformation '{}' is unknown", mode, transformation);
        RoiAlign{scale, height, width, samples, transformation == "half_pixel", mode == "max"}(
            call, input, regions, owners);
      });
}

} // namespace fusejit
