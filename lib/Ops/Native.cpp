#include "fusejit/Ops/Native.h"

#include "fusejit/Ops/PlainValue.h"
#include "fusejit/Ops/Registry.h"
#include "fusejit/Support/Check.h"

#include <algorithm>

namespace fusejit {
namespace {

/// About ten microseconds. Below this, waking a second thread costs more than it saves.
constexpr double workPerTask = 30'000;
/// A step updates a copy. For a larger tensor, writing in place between two plans is cheaper.
constexpr int64_t mostElementsCopied = 1 << 14;

/// An argument as a node's attribute. What only a run knows goes to `operands`, and leaves an empty
/// tuple in its place.
Datum separate(const Abstract &argument, Builder &builder, std::vector<Expr> &operands) {
  if (argument.isSequence()) {
    List list;
    for (const Abstract &item : argument.items())
      list.items.push_back(separate(item, builder, operands));
    return list;
  }
  if (std::optional<Datum> plain = plainValueOf(argument))
    return *std::move(plain);
  operands.push_back(FromAbstract<Expr>::convert(argument, builder));
  return Tuple();
}

/// Undoes separate().
void fillIn(std::vector<Datum> &arguments, const Tensor *&next) {
  for (Datum &argument : arguments)
    if (argument.is<Tuple>())
      argument = *next++;
    else if (auto *list = std::get_if<List>(&argument))
      fillIn(list->items, next);
}

Abstract gathered(const Schema &schema, std::vector<Abstract> results) {
  if (schema.result == Type::Kind::Tensor)
    return results.at(0);
  // The one plain result that a native op can have is a bool.
  if (const Abstract &truth = results.at(0); schema.result == Type::Kind::Int)
    return *(truth.is<LiveTensor>() ? *truth.get<LiveTensor>()
                                    : elementsOf(truth.get<TensorObject>().read()))
                .as<bool>();
  return Abstract::container(schema.returnsTuple ? Type::Kind::Tuple : Type::Kind::List,
                             std::move(results));
}

} // namespace

Tensor NativeCall::result(DType dtype, const Dims &sizes) {
  if (resultsTaken == results.size())
    results.push_back(Tensor::empty(dtype, sizes));
  const Tensor &next = results[resultsTaken++];
  require(next.dtype == dtype && next.sizes == sizes && next.isContiguous(),
          "a native op gives the results that were planned");
  return next;
}

Tensor NativeCall::update(const Tensor &self) {
  if (inPlace) {
    requireWritable(self);
    ++resultsTaken;
    return results.emplace_back(self);
  }
  Tensor copy = result(self.dtype, self.sizes);
  copyElements(self, copy);
  return copy;
}

void NativeCall::parallel(int64_t count, int64_t cost,
                          const std::function<void(int64_t, int64_t)> &range) const {
  double worthwhile = static_cast<double>(count) * static_cast<double>(cost) / workPerTask;
  auto tasks = static_cast<int>(std::min<double>({worthwhile, 1.0 * count, 1.0 * threads}));
  if (tasks > 1)
    runTasks(tasks, [&](int task) { range(count * task / tasks, count * (task + 1) / tasks); });
  else if (count > 0)
    range(0, count);
}

template <>
Scalar FromDatum<Scalar>::convert(const Datum &argument) {
  if (const auto *tensor = argument.getIf<Tensor>()) {
    if (tensor->numel() != 1)
      fail("expected a tensor of one element, but got {}", describe(*tensor));
    return tensor->at(0);
  }
  if (argument.is<double>())
    return Scalar::fromFloat(argument.get<double>());
  return argument.is<bool>() ? Scalar::fromInt(argument.get<bool>(), DType::Bool)
                             : Scalar::fromInt(argument.get<int64_t>());
}

template <>
Tensor FromDatum<Tensor>::convert(const Datum &argument) {
  return argument.is<Tensor>() ? argument.get<Tensor>()
                               : Tensor::scalar(FromDatum<Scalar>::convert(argument));
}

template <>
int64_t FromDatum<int64_t>::convert(const Datum &argument) {
  return FromDatum<Scalar>::convert(argument).cast(DType::Int64).toInt();
}

template <>
double FromDatum<double>::convert(const Datum &argument) {
  return FromDatum<Scalar>::convert(argument).toFloat();
}

template <>
bool FromDatum<bool>::convert(const Datum &argument) {
  return FromDatum<double>::convert(argument) != 0;
}

template <>
std::string FromDatum<std::string>::convert(const Datum &argument) {
  return argument.get<std::string>();
}

Abstract OpRegistry::Call::planNative(Builder &builder) const {
  Planned planned = overload->plan(builder, arguments);
  if (planned.built)
    return *planned.built;
  std::vector<Expr> operands;
  Datum given = separate(Abstract::container(Type::Kind::List, arguments), builder, operands);
  std::vector<Abstract> results;
  if (!inPlace && std::ranges::all_of(operands, [](Expr x) { return tensorOf(x.value); })) {
    std::vector<Tensor> constants(operands.size());
    std::ranges::transform(operands, constants.begin(), elementsOf);
    const Tensor *next = constants.data();
    fillIn(std::get<List>(given).items, next);
    NativeCall call;
    overload->native(call, given.get<List>().items);
    for (const Tensor &result : call.results)
      results.emplace_back(builder.constant(result));
    return gathered(schema(), std::move(results));
  }
  if (planned.results.empty())
    throw NeedsRuntime{NeedsRuntime::Reason::ReadsElements};
  if (inPlace && builder.assumptions.hint(product(*planned.results[0].sizes)) > mostElementsCopied)
    throw NeedsRuntime{NeedsRuntime::Reason::WritesElements};
  Node *node = builder.createNode(kinds::native, operands);
  node->set("op", Datum(schema().name));
  node->set("overload", Datum(static_cast<int64_t>(overload->number)));
  node->set("arguments", std::move(given));
  for (Type &type : planned.results)
    results.emplace_back(Expr{&builder, node->addOutput(std::move(type))});
  return gathered(schema(), std::move(results));
}

Abstract OpRegistry::Call::runNative(NativeCall &call, std::span<const Datum> given) const {
  call.inPlace = inPlace;
  overload->native(call, given);
  if (inPlace) {
    if (!arguments[0].is<LiveTensor>() ||
        call.results.at(0).data != arguments[0].get<LiveTensor>()->data)
      fail("this op has no in-place form");
    return arguments[0];
  }
  std::vector<Abstract> results;
  results.reserve(call.results.size());
  for (Tensor &result : call.results)
    results.emplace_back(std::make_shared<Tensor>(std::move(result)));
  return gathered(schema(), std::move(results));
}

std::function<void(NativeCall &, std::span<const Tensor>)> nativeBodyOf(const Node &node) {
  return [&body = OpRegistry::builtin().nativeBody(node.string("op"), node.integer("overload")),
          given = node.datum("arguments").get<List>().items,
          place = node.place](NativeCall &call, std::span<const Tensor> inputs) {
    std::vector<Datum> arguments = given;
    const Tensor *next = inputs.data();
    fillIn(arguments, next);
    withPlace(place, [&] { body(call, arguments); });
  };
}

Tensor copyOf(const Tensor &tensor) {
  Tensor copy = Tensor::empty(tensor.dtype, tensor.sizes);
  copyElements(tensor, copy);
  return copy;
}

bool mayOverlap(const TensorView &a, const TensorView &b) {
  return a.numel() > 0 && b.numel() > 0 && a.extent().first < b.extent().second &&
         b.extent().first < a.extent().second;
}

void requireWritable(const Tensor &target) {
  if (target.readOnly)
    fail("a read-only input or a constant of the model cannot be changed in place");
  for (size_t dim = 0; dim < target.rank(); ++dim)
    if (target.sizes[dim] > 1 && target.strides[dim] == 0 && target.numel() > 0)
      fail("more than one element of the written tensor refers to a single memory location");
}

} // namespace fusejit
