#include "LiveValues.h"

#include "fusejit/IR/Evaluator.h"
#include "fusejit/IR/Nesting.h"
#include "fusejit/Ops/PlainValue.h"
#include "fusejit/Support/Containers.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <unordered_set>

namespace fusejit {
namespace {

using Kind = Type::Kind;
using Source = Pattern::Source;

/// None, a bool, a number or a string.
Abstract plainValue(const Pattern &pattern, std::span<const int64_t> symbols) {
  if (pattern.type.kind == Kind::Int)
    return Index(pattern.number.evaluate(symbols));
  if (pattern.type.kind == Kind::Float)
    return std::bit_cast<double>(pattern.number.evaluate(symbols));
  return liveConstant(pattern.constant);
}

bool isContainer(const Pattern &pattern) {
  Kind kind = pattern.type.kind;
  return kind == Kind::List || kind == Kind::Tuple || kind == Kind::Dict || kind == Kind::Class;
}

template <typename Convert>
Abstract containerOf(const Pattern &pattern, const Convert &convert) {
  std::vector<Abstract> items;
  items.reserve(pattern.items.size());
  for (const Pattern &item : pattern.items)
    items.push_back(convert(item));
  return Abstract::container(pattern.type.kind, std::move(items));
}

Datum convert(const Abstract &value, const std::function<Tensor(const LiveTensor &, bool)> &tensor,
              bool shared, size_t &depth) {
  if (value.is<LiveTensor>())
    return tensor(value.get<LiveTensor>(), shared);
  if (std::optional<Datum> plain = plainValueOf(value))
    return *std::move(plain);
  if (!value.is<Container>())
    fail("a {} cannot leave the model; wait for it first", value.describe());
  NestingGuard guard(depth);
  const auto &[kind, items] = value.get<Container>();
  std::vector<Datum> converted;
  converted.reserve(items->values.size());
  for (const Abstract &item : items->values)
    converted.push_back(convert(item, tensor, shared || items.use_count() > 1, depth));
  return containerDatum(kind, std::move(converted));
}

/// Visits each container once, since they may hold one another.
void forEachTensor(const Abstract &root, const std::function<void(Tensor &)> &visit) {
  std::unordered_set<const void *> seen;
  for (std::vector pending{&root}; !pending.empty();) {
    const Abstract &value = *pending.back();
    pending.pop_back();
    if (value.is<LiveTensor>())
      visit(*value.get<LiveTensor>());
    const auto *future = std::get_if<std::shared_ptr<Deferred>>(&value);
    const auto *items = future                  ? &(*future)->held
                        : value.is<Container>() ? &value.get<Container>().items->values
                                                : nullptr;
    if (items && seen.insert(items).second)
      for (const Abstract &item : *items)
        pending.push_back(&item);
  }
}

/// Moves the chosen tensors to new memory, which they share wherever they shared the old.
void copyTensorsIn(const Abstract &root, bool (*chosen)(const Tensor &)) {
  std::set<Tensor *> found;
  forEachTensor(root, [&](Tensor &tensor) {
    if (tensor.numel() > 0 && chosen(tensor))
      found.insert(&tensor);
  });
  std::vector tensors(found.begin(), found.end());
  std::ranges::sort(tensors, {}, [](const Tensor *tensor) { return tensor->extent().first; });
  for (size_t begin = 0, end = 0; begin < tensors.size(); begin = end) {
    auto [first, last] = tensors[begin]->extent();
    for (end = begin; end < tensors.size() && tensors[end]->extent().first < last; ++end)
      last = std::max(last, tensors[end]->extent().second);
    Tensor copy = Tensor::empty(DType::UInt8, {last - first});
    std::memcpy(copy.data, first, last - first);
    for (Tensor *tensor : std::span(tensors).subspan(begin, end - begin)) {
      tensor->data = copy.as<char>() + (tensor->as<char>() - first);
      tensor->owner = copy.owner;
      tensor->readOnly = false;
    }
  }
}

} // namespace

Datum containerDatum(Type::Kind kind, std::vector<Datum> items) {
  if (kind == Kind::List)
    return List{std::move(items)};
  if (kind == Kind::Tuple)
    return Tuple{std::move(items)};
  return dictOfPairs(std::move(items));
}

Abstract liveConstant(const Datum &datum) {
  return Abstract::of(datum, /*constant=*/true, [](const Tensor &tensor) {
    auto live = std::make_shared<Tensor>(tensor);
    live->readOnly = true;
    return live;
  });
}

std::vector<Abstract> liveArguments(std::span<const Pattern> patterns,
                                    std::span<const Tensor *const> tensors) {
  std::vector<LiveTensor> made;
  std::function<Abstract(const Pattern &)> enter = [&](const Pattern &pattern) -> Abstract {
    if (pattern.type.kind != Kind::Tensor)
      return isContainer(pattern) ? containerOf(pattern, enter) : plainValue(pattern, {});
    const Tensor &given = *tensors[made.size()];
    auto same = std::ranges::find_if(
        made, [&](const LiveTensor &other) { return isSameView(*other, given); });
    return made.emplace_back(
        same != made.end() ? *same
                           : std::make_shared<Tensor>(Tensor{given, nullptr, given.readOnly}));
  };
  std::vector<Abstract> arguments(patterns.size());
  std::ranges::transform(patterns, arguments.begin(), enter);
  return arguments;
}

Abstract liveResult(const Pattern &pattern, ResultSources &sources) {
  switch (pattern.source) {
  case Source::Argument:
    return *sources.arguments[pattern.which];
  case Source::Earlier:
    return sources.earlier[pattern.which];
  case Source::Itself:
    if (!isContainer(pattern))
      return plainValue(pattern, sources.symbols);
    return sources.earlier.emplace_back(
        containerOf(pattern, [&](const Pattern &item) { return liveResult(item, sources); }));
  default:
    auto view = std::make_shared<Tensor>(
        pattern.source == Source::OutputMemory ? sources.outputs[pattern.which]
        : pattern.source == Source::ConstantMemory
            ? pattern.constant.get<Tensor>()
            : *sources.arguments[pattern.which]->get<LiveTensor>());
    view->readOnly |= pattern.source == Source::ConstantMemory;
    view->data =
        view->as<char>() + pattern.number.evaluate(sources.symbols) * byteSize(view->dtype);
    view->sizes = evaluate(*pattern.type.sizes, sources.symbols);
    view->strides = evaluate(*pattern.type.strides, sources.symbols);
    return sources.earlier.emplace_back(std::move(view));
  }
}

Datum toDatum(const Abstract &value) {
  size_t depth = 0;
  return convert(value, [](const LiveTensor &tensor, bool) { return *tensor; }, false, depth);
}

Datum handOver(const Abstract &value) {
  size_t depth = 0;
  auto release = [](const LiveTensor &tensor, bool shared) {
    bool alone =
        !shared && tensor.use_count() == 1 && tensor->owner.use_count() == 1 && !tensor->readOnly;
    if (!alone || !tensor->isContiguous())
      return copyOf(*tensor);
    Tensor whole = *tensor;
    whole.strides = contiguousStrides(whole.sizes);
    return whole;
  };
  return convert(value, release, false, depth);
}

bool isSameView(const TensorView &a, const TensorView &b) {
  return a.data == b.data && a.dtype == b.dtype && a.sizes == b.sizes && a.strides == b.strides;
}

/// Turns the dicts that stand for objects, whose first key is None, into those objects.
static void restoreObjects(Abstract &value) {
  auto *container = std::get_if<Container>(&value);
  if (!container)
    return;
  std::vector<Abstract> &items = container->items->values;
  if (container->kind == Kind::Dict && !items.empty() && items.front().is<None>()) {
    container->kind = Kind::Class;
    items.erase(items.begin(), items.begin() + 2);
  }
  std::ranges::for_each(items, restoreObjects);
}

Abstract newState(const Dict &initial) {
  Abstract fields = Abstract::of(initial, /*constant=*/false, [](const Tensor &tensor) {
    return std::make_shared<Tensor>(tensor);
  });
  restoreObjects(fields);
  copyTensorsIn(fields, [](const Tensor &) { return true; });
  return Container{Kind::Class, fields.get<Container>().items};
}

void keepBorrowed(const Abstract &value) {
  copyTensorsIn(value, [](const Tensor &tensor) { return !tensor.owner; });
}

} // namespace fusejit
