#include "Prepare.h"

#include "LiveValues.h"

#include "fusejit/IR/Evaluator.h"
#include "fusejit/Ops/Strides.h"

#include <algorithm>

namespace fusejit {
namespace {

/// With its own sizes, a tensor keeps its strides. With others, it keeps the order of its
/// dimensions.
Tensor zerosLike(const Tensor &tensor, const Dims &sizes) {
  if (sizes == tensor.sizes && tensor.numel() > 0) {
    auto [begin, end] = tensor.extent();
    Tensor same = tensor;
    Tensor memory = Tensor::zeros(DType::UInt8, {end - begin});
    same.data = memory.as<char>() + (tensor.as<char>() - begin);
    same.owner = memory.owner;
    same.readOnly = false;
    return same;
  }
  Tensor dense = Tensor::zeros(tensor.dtype, sizes);
  if (tensor.isContiguous())
    return dense;
  std::vector<size_t> order = rowMajor(sizes.size());
  std::ranges::stable_sort(order, std::greater(), [&](size_t dim) { return tensor.strides[dim]; });
  dense.strides = evaluate(denseStrides(Indices(sizes.begin(), sizes.end()), order), {});
  return dense;
}

/// Repeats or cuts `tensor` along each dimension, so that ids and masks keep valid values.
Tensor resized(const Tensor &tensor, const Dims &sizes) {
  Tensor result = zerosLike(tensor, sizes);
  if (tensor.numel() == 0 || result.numel() == 0)
    return result;
  TensorView filled = result;
  TensorView given = tensor;
  for (size_t dim = 0; dim < sizes.size(); ++dim)
    filled.sizes[dim] = given.sizes[dim] = std::min(sizes[dim], tensor.sizes[dim]);
  copyElements(given, filled);
  for (size_t dim = 0; dim < sizes.size(); ++dim)
    for (int64_t &done = filled.sizes[dim]; done < sizes[dim];) {
      TensorView from = filled;
      from.sizes[dim] = std::min(done, sizes[dim] - done);
      TensorView to = from;
      to.data = result.as<char>() + done * result.strides[dim] * byteSize(result.dtype);
      copyElements(from, to);
      done += from.sizes[dim];
    }
  return result;
}

/// The call's arguments, with the sizes in `numbers`.
std::vector<Datum> inputsWith(Signature call, std::vector<int64_t> numbers) {
  call.numbers = std::move(numbers);
  Pattern whole{{Type::Kind::Tuple}};
  whole.items = call.patterns(std::vector<bool>(call.numbers.size()));
  std::vector<Tensor> tensors;
  std::function<void(const Pattern &)> resize = [&](const Pattern &pattern) {
    if (pattern.type.kind == Type::Kind::Tensor)
      tensors.push_back(resized(*call.tensors[tensors.size()], evaluate(*pattern.type.sizes, {})));
    std::ranges::for_each(pattern.items, resize);
  };
  resize(whole);
  Tensor *next = tensors.data();
  return instantiate(whole, {}, next).get<Tuple>().items;
}

/// Lets calls compile while it lives, and in strict mode never afterwards.
class Preparation {
public:
  explicit Preparation(Engine &engine) : engine(engine) { ++engine.preparations; }
  Preparation(const Preparation &) = delete;
  ~Preparation() { --engine.preparations; }

private:
  Engine &engine;
};

} // namespace

void prepareMethod(Model &model, Method &method, std::span<const Datum> examples,
                   const CallOptions &options) {
  Preparation preparation(model.engine);
  const DynamicSizes &dynamic = method.whole.dynamic;
  std::vector<Datum> made = examples.empty() ? dynamic.exampleInputs() : std::vector<Datum>();
  Signature example;
  example.read(method.arguments, examples.empty() ? made : examples);
  // A workspace of its own, so that the arenas for these sizes do not stay.
  Workspace workspace(model.engine);
  auto reach = [&](std::vector<int64_t> numbers) {
    options.check();
    const std::vector<Datum> inputs = inputsWith(example, std::move(numbers));
    Binding &binding = workspace.own.bindingFor(method.whole);
    if (method.tryBind(binding, std::span(inputs)))
      return false;
    State state;
    state.fields = newState(model.initialState());
    method.runRoutine(workspace, binding.signature, state, options);
    return true;
  };
  bool isRoutine = reach(example.numbers);
  std::vector<std::vector<int64_t>> corners = dynamic.corners();
  // A region's sizes become symbols only once each has been seen to change.
  for (int64_t &value : corners.emplace_back(dynamic.typical()))
    value *= isRoutine ? 2 : 1;
  for (const std::vector<int64_t> &values : corners) {
    try {
      if (!values.empty())
        reach(dynamic.numbersWith(example, values));
    } catch (const Cancelled &) {
      throw;
    } catch (const InternalError &) {
      throw;
    } catch (const Error &) {
      // The model does not take these sizes, so no call needs a plan for them.
      continue;
    }
  }
  model.engine.isPrepared = true;
}

} // namespace fusejit
