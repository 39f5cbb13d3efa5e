#include "Outputs.h"

#include "fusejit/Support/Check.h"
#include "fusejit/Support/TensorFile.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace fusejit::cli {
namespace {

constexpr int64_t elementsShown = 4;

void collect(const Datum &datum, const std::string &name, std::vector<Output> &outputs) {
  auto collectItems = [&](const std::vector<Datum> &items) {
    for (size_t index = 0; index < items.size(); ++index)
      collect(items[index], fmt::format("{}.{}", name, index), outputs);
  };
  if (const auto *list = datum.getIf<List>()) {
    collectItems(list->items);
  } else if (const auto *tuple = datum.getIf<Tuple>()) {
    collectItems(tuple->items);
  } else if (const auto *dict = datum.getIf<Dict>()) {
    for (size_t index = 0; index < dict->keys.size(); ++index)
      collect(dict->values[index], name + "." + summarize(dict->keys[index]), outputs);
  } else {
    outputs.push_back({name, datum});
  }
}

std::optional<Scalar> toScalar(const Datum &value) {
  if (const auto *flag = value.getIf<bool>())
    return Scalar::fromInt(*flag, DType::Bool);
  if (const auto *integer = value.getIf<int64_t>())
    return Scalar::fromInt(*integer);
  if (const auto *real = value.getIf<double>())
    return Scalar::fromFloat(*real);
  return std::nullopt;
}

std::string toText(Scalar value) {
  if (value.dtype() == DType::Bool)
    return value.toInt() ? "True" : "False";
  return isFloat(value.dtype()) ? fmt::format("{:.6g}", value.toFloat()) : value.decimal();
}

/// The range and the mean leave out NaNs, which are counted.
std::string statisticsOf(const Tensor &tensor) {
  auto less = [](Scalar a, Scalar b) {
    return isFloat(a.dtype())    ? a.toFloat() < b.toFloat()
           : isSigned(a.dtype()) ? a.toInt() < b.toInt()
                                 : a.bits() < b.bits();
  };
  Scalar lowest;
  Scalar highest;
  double sum = 0;
  int64_t numbers = 0;
  int64_t count = tensor.numel();
  for (int64_t position = 0; position < count; ++position) {
    Scalar element = tensor.at(position);
    if (std::isnan(element.toFloat()))
      continue;
    lowest = numbers == 0 ? element : std::min(lowest, element, less);
    highest = numbers == 0 ? element : std::max(highest, element, less);
    sum += element.toFloat();
    ++numbers;
  }
  std::string text;
  if (numbers > 0)
    text = fmt::format("  min {}  max {}  mean {:.6g}", toText(lowest), toText(highest),
                       sum / static_cast<double>(numbers));
  return numbers == count ? text : fmt::format("{}  NaNs {}", text, count - numbers);
}

std::string summarizeTensor(const Tensor &tensor) {
  std::string first;
  for (int64_t position = 0; position < std::min(tensor.numel(), elementsShown); ++position)
    first += (position == 0 ? "" : ", ") + toText(tensor.at(position));
  bool hasMore = tensor.numel() > elementsShown;
  return fmt::format("{}  [{}{}]{}", describe(static_cast<const TensorView &>(tensor)), first,
                     hasMore ? ", ..." : "", hasMore ? statisticsOf(tensor) : "");
}

} // namespace

std::vector<Output> flatten(const Module &module, Datum result) {
  std::vector<Output> outputs;
  if (result.is<Dict>())
    collect(result, "output", outputs);
  else
    for (const auto &[name, value] : module.nameOutputs(std::move(result)))
      collect(value, name, outputs);
  return outputs;
}

std::string summarize(const Datum &value) {
  if (const auto *tensor = value.getIf<Tensor>())
    return summarizeTensor(*tensor);
  if (const auto *text = value.getIf<std::string>())
    return *text;
  std::optional<Scalar> number = toScalar(value);
  return number ? toText(*number) : describe(value);
}

void writeOutputs(std::span<const Output> outputs, std::span<const std::string> paths) {
  std::vector<NamedTensor> tensors;
  for (const auto &[name, value] : outputs) {
    if (const auto *tensor = value.getIf<Tensor>())
      tensors.emplace_back(name, *tensor);
    else if (std::optional<Scalar> number = toScalar(value))
      tensors.emplace_back(name, Tensor::scalar(*number));
  }
  if (paths.size() == 1 && paths.front().ends_with(".safetensors"))
    return writeSafetensors(paths.front(), tensors);

  auto isNpy = [](const std::string &path) { return path.ends_with(".npy"); };
  if (paths.size() != tensors.size() || !std::ranges::all_of(paths, isNpy))
    fail("--output takes one .safetensors file, or a .npy file for each output (the model has {})",
         tensors.size());
  std::set<std::filesystem::path> distinct;
  for (const std::string &path : paths)
    if (!distinct.insert(weakly_canonical(std::filesystem::absolute(path))).second)
      fail("{}: two outputs cannot go to one file", path);
  for (size_t index = 0; index < paths.size(); ++index)
    writeNpy(paths[index], tensors[index].second);
}

} // namespace fusejit::cli
