#include "fusejit/IR/Primitives.h"

#include "fusejit/Support/Check.h"

#include <algorithm>

namespace fusejit {
namespace {

Indices leading(const Indices &sizes) { return {sizes.begin(), sizes.end() - 2}; }

void verifyMap(const Node &node, ScalarOp op) {
  require(node.inputs().size() == info(op).arity, "the wrong number of operands");
  DType operands = node.inputs().back()->dtype();
  require(accepts(op, operands), "an operand dtype that it does not take");
  std::optional<Indices> sizes = Indices();
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    DType expected = op == ScalarOp::Select && i == 0 ? DType::Bool : operands;
    require(node.input(i)->dtype() == expected, "operands of different dtypes");
    sizes = broadcastSizes(*sizes, node.input(i)->sizes());
    require(sizes.has_value(), "operands that do not broadcast");
  }
  require(*sizes == node.output()->sizes(), "the wrong result sizes");
  require(op == ScalarOp::Cast ||
              (op == ScalarOp::Bitcast && byteSize(node.output()->dtype()) == byteSize(operands)) ||
              node.output()->dtype() == (isComparison(op) ? DType::Bool : operands),
          "the wrong result dtype");
}

void verifyVariables(const Node &node, const Indices &indices) {
  for (const Index &index : indices)
    for (Variable variable : index.variables()) {
      auto id = static_cast<size_t>(variable.id);
      require(variable.isSymbol() ||
                  (variable.kind == Variable::Kind::Coordinate && id < node.output()->rank()) ||
                  (variable.kind == Variable::Kind::Gathered && id + 1 < node.inputs().size()),
              "an unbound variable");
    }
}

void verifyView(const Node &node, bool gathers) {
  require(gathers == (node.inputs().size() > 1), "the wrong number of operands");
  require(node.indices("map").size() == node.input(0)->rank(), "a map of the wrong rank");
  verifyVariables(node, node.indices("map"));
  for (const Value *index : std::span(node.inputs()).subspan(1))
    require(index->dtype() == DType::Int64 &&
                broadcastSizes(index->sizes(), node.output()->sizes()) == node.output()->sizes(),
            "indices that are not int64 or do not broadcast to the result");
}

size_t checkedDim(const Node &node, int64_t dim) {
  require(dim >= 0 && static_cast<size_t>(dim) < node.input(0)->rank(), "a dimension out of range");
  return dim;
}

void verifyConcat(const Node &node) {
  size_t dim = checkedDim(node, node.integer("dim"));
  Indices sizes = node.output()->sizes();
  Index total = 0;
  for (const Value *piece : node.inputs()) {
    require(piece->rank() == sizes.size(), "operands of different ranks");
    sizes[dim] = piece->sizes()[dim];
    require(piece->sizes() == sizes && sizes[dim] != 0, "operands that do not fit together");
    require(piece->dtype() == node.output()->dtype(), "operands of different dtypes");
    total = total + sizes[dim];
  }
  require(total == node.output()->sizes()[dim], "the wrong result sizes");
}

void verifyReduction(const Node &node, bool scans) {
  require(node.inputs().size() == 1, "the wrong number of operands");
  require(accepts(combinerOf(node), node.input(0)->dtype()), "a dtype that it cannot combine");
  Indices sizes = node.input(0)->sizes();
  if (scans)
    checkedDim(node, node.integer("dim"));
  else
    for (const Index &dim : node.indices("dims"))
      sizes[checkedDim(node, dim.constant())] = 1;
  require(sizes == node.output()->sizes(), "the wrong result sizes");
}

void verifyMatmul(const Node &node) {
  require(node.inputs().size() == 2, "the wrong number of operands");
  const Indices &a = node.input(0)->sizes();
  const Indices &result = node.output()->sizes();
  Indices b = node.input(1)->sizes();
  require(a.size() >= 2 && b.size() >= 2 && result.size() >= 2, "operands that are not matrices");
  require(accepts(ScalarOp::Fma, node.input(0)->dtype()) &&
              node.input(0)->dtype() == node.input(1)->dtype(),
          "operands that are not both float32 or float64");
  if (node.has("panel")) {
    Index panel = node.integer("panel");
    require(b.size() >= 3 && Indices(b.end() - 3, b.end()) ==
                                 Indices{ceilDiv(result.back(), panel), a.back(), panel},
            "badly packed panels");
    b.erase(b.end() - 3);
    b.back() = result.back();
  }
  auto sizes = broadcastSizes(leading(a), leading(b));
  require(sizes && a.back() == b[b.size() - 2], "operands that cannot be multiplied");
  sizes->insert(sizes->end(), {a[a.size() - 2], b.back()});
  require(*sizes == result, "the wrong result sizes");
}

void verifyKind(const Node &node, Primitive primitive) {
  auto complete = [](const Value *value) { return value->type.isComplete(); };
  require(node.outputs().size() == 1 && complete(node.output()) &&
              std::ranges::all_of(node.inputs(), complete),
          "primitives take and give tensors of complete type");
  if (primitive != Primitive::Map && primitive != Primitive::Index)
    require(node.output()->dtype() == node.input(0)->dtype(), "the wrong result dtype");
  switch (primitive) {
  case Primitive::Map:
    return verifyMap(node, *mapOpOf(node));
  case Primitive::Index:
    require(node.inputs().empty() && node.indices("value").size() == 1 &&
                (node.output()->dtype() == DType::Int64 || node.output()->dtype() == DType::Bool),
            "it takes one expression and gives int64 or bool");
    return verifyVariables(node, node.indices("value"));
  case Primitive::View:
  case Primitive::Gather:
    return verifyView(node, primitive == Primitive::Gather);
  case Primitive::Concat:
    return verifyConcat(node);
  case Primitive::Reduce:
  case Primitive::Scan:
    return verifyReduction(node, primitive == Primitive::Scan);
  case Primitive::Matmul:
    return verifyMatmul(node);
  }
}

} // namespace

void verifyPrimitive(const Node &node) {
  withPlace(node.kind(), [&] {
    auto primitive = primitiveOf(node);
    require(primitive.has_value(), "no such primitive");
    verifyKind(node, *primitive);
  });
}

} // namespace fusejit
