#include "fusejit/IR/Evaluator.h"

#include "fusejit/IR/Primitives.h"
#include "fusejit/Support/Check.h"

#include <algorithm>

namespace fusejit {
namespace {

/// Calls `visit` with every coordinate of `sizes`, in row-major order.
template <typename Visit>
void forEachCoordinate(const Dims &sizes, Visit visit) {
  if (std::ranges::contains(sizes, 0))
    return;
  Dims at = Dims::zeros(sizes.size());
  for (size_t dim = 1; dim > 0;) {
    visit(at);
    for (dim = sizes.size(); dim > 0 && ++at[dim - 1] == sizes[dim - 1]; --dim)
      at[dim - 1] = 0;
  }
}

void *addressOf(const TensorView &tensor, const Dims &at) {
  int64_t offset = 0;
  for (size_t dim = 0; dim < tensor.rank(); ++dim) {
    require(at[dim] >= 0 && at[dim] < tensor.sizes[dim], "a primitive reads outside its operand");
    offset += at[dim] * tensor.strides[dim];
  }
  return tensor.as<char>() + offset * byteSize(tensor.dtype);
}

Scalar read(const TensorView &tensor, const Dims &at) {
  return Scalar::load(addressOf(tensor, at), tensor.dtype);
}

Scalar readBroadcast(const TensorView &tensor, const Dims &at) {
  Dims own;
  for (size_t dim = 0; dim < tensor.rank(); ++dim)
    own.append(tensor.sizes[dim] == 1 ? 0 : at[at.size() - tensor.rank() + dim]);
  return read(tensor, own);
}

class PrimitiveEvaluator {
public:
  PrimitiveEvaluator(const Node &node, std::span<const Tensor> operands,
                     std::span<const int64_t> symbols)
      : node(node), operands(operands), symbols(symbols), dtype(node.output()->dtype()),
        wide(isFloat(dtype) ? DType::Float64 : dtype), primitive(*primitiveOf(node)) {}

  Scalar element(const Dims &at) const {
    switch (primitive) {
    case Primitive::Map:
      return map(at);
    case Primitive::Index:
      return Scalar::fromInt(mapped("value", at)[0]).cast(node.output()->dtype());
    case Primitive::View:
    case Primitive::Gather:
      return read(operands[0], mapped("map", at));
    case Primitive::Concat:
      return concat(at);
    case Primitive::Matmul:
      return matmul(at);
    default:
      return combine(at);
    }
  }

private:
  Scalar map(const Dims &at) const {
    std::array<Scalar, 3> values;
    for (size_t i = 0; i < operands.size(); ++i)
      values[i] = readBroadcast(operands[i], at);
    return evaluate(*mapOpOf(node), std::span(values).first(operands.size()), dtype);
  }

  Dims mapped(std::string_view attribute, const Dims &at) const {
    Indices gathered;
    for (size_t i = 1; i < operands.size(); ++i)
      gathered.emplace_back(readBroadcast(operands[i], at).toInt());
    return evaluate(applyMap(node.indices(attribute), Indices(at.begin(), at.end()), gathered),
                    symbols);
  }

  Scalar concat(Dims at) const {
    size_t dim = node.integer("dim");
    const Tensor *piece = operands.data();
    for (; at[dim] >= piece->sizes[dim]; ++piece)
      at[dim] -= piece->sizes[dim];
    return read(*piece, at);
  }

  /// A Reduce or a Scan. Sums are wide, so that they are the more accurate side of a comparison.
  Scalar combine(const Dims &at) const {
    Dims first = at;
    Dims window = at;
    std::ranges::fill(window, 1);
    if (primitive == Primitive::Scan) {
      size_t dim = node.integer("dim");
      window[dim] = std::exchange(first[dim], 0) + 1;
    } else {
      for (const Index &dim : node.indices("dims"))
        window[dim.constant()] = operands[0].sizes[dim.constant()];
    }
    ScalarOp op = combinerOf(node);
    bool isFloatSum = op == ScalarOp::Add && isFloat(dtype);
    Scalar total = identityOf(op, wide);
    long double sum = total.toFloat();
    forEachCoordinate(window, [&](Dims step) {
      for (size_t dim = 0; dim < step.size(); ++dim)
        step[dim] += first[dim];
      Scalar element = read(operands[0], step).cast(wide);
      if (isFloatSum)
        sum += element.toFloat();
      else
        total = evaluate(op, std::array{total, element}, wide);
    });
    return isFloatSum ? Scalar::fromFloat(static_cast<double>(sum), dtype) : total.cast(dtype);
  }

  Scalar matmul(const Dims &at) const {
    const Tensor &a = operands[0];
    size_t last = at.size() - 1;
    int64_t panel = node.has("panel") ? node.integer("panel") : 0;
    long double total = 0;
    for (int64_t k = 0; k < a.sizes[a.rank() - 1]; ++k) {
      Dims left = at;
      Dims right = at;
      left[last] = right[last - 1] = k;
      if (panel) {
        right[last - 1] = at[last] / panel;
        right[last] = k;
        right.append(at[last] % panel);
      }
      total += readBroadcast(a, left).toFloat() * readBroadcast(operands[1], right).toFloat();
    }
    return Scalar::fromFloat(static_cast<double>(total), dtype);
  }

  const Node &node;
  std::span<const Tensor> operands;
  std::span<const int64_t> symbols;
  DType dtype, wide;
  Primitive primitive;
};

} // namespace

Dims evaluate(const Indices &indices, std::span<const int64_t> symbols) {
  Dims dims;
  for (const Index &index : indices)
    dims.append(index.evaluate(symbols));
  return dims;
}

Tensor evaluate(const Node &primitive, std::span<const Tensor> operands,
                std::span<const int64_t> symbols) {
  require(primitiveOf(primitive).has_value(), "only primitives can be evaluated");
  const Value *output = primitive.output();
  Tensor result = Tensor::empty(output->dtype(), evaluate(output->sizes(), symbols));
  PrimitiveEvaluator evaluator(primitive, operands, symbols);
  forEachCoordinate(result.sizes,
                    [&](const Dims &at) { evaluator.element(at).store(addressOf(result, at)); });
  return result;
}

std::vector<Tensor> evaluate(const Graph &graph, std::span<const Tensor> inputs,
                             std::span<const int64_t> symbols) {
  std::unordered_map<const Value *, Tensor> tensors;
  auto gather = [&](const std::vector<Value *> &values) {
    std::vector<Tensor> found;
    found.reserve(values.size());
    for (const Value *value : values)
      found.push_back(tensorOf(value) ? *tensorOf(value) : tensors.at(value));
    return found;
  };
  auto define = [&](const std::vector<Value *> &values, std::span<const Tensor> results) {
    require(values.size() == results.size(), "each value has one tensor");
    for (size_t i = 0; i < values.size(); ++i)
      tensors[values[i]] = results[i];
  };
  define(graph.inputs(), inputs);
  for (const Node *node : graph.nodes()) {
    if (node->is(kinds::fusionGroup))
      define(node->outputs(), evaluate(node->subgraph(), gather(node->inputs()), symbols));
    else if (!node->is(kinds::constant))
      tensors[node->output()] = evaluate(*node, gather(node->inputs()), symbols);
  }
  return gather(graph.outputs());
}

} // namespace fusejit
