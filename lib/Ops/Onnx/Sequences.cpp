// Sequences and optionals, which no op changes in place. The ops in lower case serve the importer's
// translation of control flow.

#include "Onnx.h"

namespace fusejit::onnx {
namespace {

using Values = std::vector<Abstract>;

/// A position from either end, of which `highest` is the last that is allowed.
int64_t positionIn(const Values &items, int64_t position, int64_t highest) {
  if (position < -std::ssize(items) || position > highest)
    fail("position {} is out of range for a sequence of {}", position, items.size());
  return position < 0 ? position + std::ssize(items) : position;
}

Index commonSize(const Exprs &tensors, const Ints &axes) {
  if (tensors.empty() || tensors.size() != axes.size())
    fail("expected an axis for each of one or more tensors");
  auto sizeOf = [&](size_t i) { return tensors[i].size(existingDim(tensors[i], axes[i])); };
  for (size_t i = 1; i < tensors.size(); ++i)
    if (!tensors[0].assumptions().equal(sizeOf(0), sizeOf(i)))
      fail("{} and {} differ in length", tensors[0].describe(), tensors[i].describe());
  return sizeOf(0);
}

Abstract mappedItem(const Abstract &input, const Values &first, int64_t position) {
  if (input.describe() != "list")
    return input;
  if (input.items().size() != first.size())
    fail("the sequences have {} and {} items", first.size(), input.items().size());
  return input.items()[positionIn(first, position, std::ssize(first) - 1)];
}

} // namespace

void defineSequenceOps(OpRegistry &ops) {
  ops.define("onnx::SequenceInsert(t[] input_sequence, t tensor, int? position) -> t[]",
             [](Values items, const Abstract &item, MaybeInt position) {
               int64_t end = std::ssize(items);
               items.insert(items.begin() + positionIn(items, position.value_or(end), end), item);
               return items;
             });
  ops.define("onnx::SequenceErase(t[] input_sequence, int? position) -> t[]",
             [](Values items, MaybeInt position) {
               items.erase(items.begin() +
                           positionIn(items, position.value_or(-1), std::ssize(items) - 1));
               return items;
             });
  ops.define("onnx::OptionalGetElement(t input) -> t", [](const Abstract &optional) {
    if (optional.is<None>())
      fail("the optional is empty");
    return optional;
  });
  ops.define("onnx::given_or(t given, t fallback) -> t",
             [](const Abstract &given, const Abstract &fallback) {
               return given.is<None>() ? fallback : given;
             });
  ops.define("onnx::common_size(Tensor[] tensors, int[] axes) -> int", commonSize);
  ops.define("onnx::mapped_item(t input, t[] first, int position) -> t", mappedItem);
}

} // namespace fusejit::onnx
