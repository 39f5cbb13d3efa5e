#include "Rewriting.h"

#include "fusejit/Ops/Builder.h"
#include "fusejit/Transforms/Passes.h"

#include <algorithm>
#include <cmath>

namespace fusejit {
namespace {

/// Whether every element is exactly `number`, with its sign.
bool isSplat(Value *value, double number) {
  auto scalar = scalarOf(baseOf(value));
  return scalar && *scalar == Scalar::fromFloat(number, value->dtype());
}

/// Whether `to` holds every value of `from`.
bool isExactCast(DType from, DType to) {
  if (from == DType::Bool)
    return true;
  return byteSize(to) > byteSize(from) && (isFloat(to) || !isFloat(from)) &&
         (isFloat(from) || !isHalf(to));
}

Value *operandOf(const Value *value, ScalarOp op) {
  return mapOpOf(*value->node()) == op ? value->node()->input(0) : nullptr;
}

/// The other operand, if one is the identity element.
Value *besideIdentity(const Node &node, double identity) {
  if (isSplat(node.input(1), identity))
    return node.input(0);
  return isSplat(node.input(0), identity) ? node.input(1) : nullptr;
}

Value *simplifyMap(Node &node, ScalarOp op) {
  Value *x = node.input(0);
  switch (op) {
  case ScalarOp::Add: // Adding +0.0 would change -0.0.
    return besideIdentity(node, -0.0);
  case ScalarOp::Mul:
    return besideIdentity(node, 1);
  case ScalarOp::And:
    return besideIdentity(node, -1);
  case ScalarOp::Or:
  case ScalarOp::Xor:
    return besideIdentity(node, 0);
  case ScalarOp::Sub:
    return isSplat(node.input(1), 0) ? x : nullptr;
  case ScalarOp::Div:
    return isSplat(node.input(1), 1) ? x : nullptr;
  case ScalarOp::Neg:
  case ScalarOp::Not:
    return operandOf(x, op);
  case ScalarOp::Select:
    return isSplat(x, 1) ? node.input(1) : isSplat(x, 0) ? node.input(2) : nullptr;
  case ScalarOp::Cast: {
    Value *original = operandOf(x, op);
    bool undone = original && original->dtype() == node.output()->dtype() &&
                  isExactCast(original->dtype(), x->dtype());
    return undone ? original : nullptr;
  }
  default:
    return nullptr;
  }
}

/// A view or a gather of a view reads that view's operand itself, or else a copy of the view.
Value *composeViews(Node &node) {
  const Indices &sizes = node.output()->sizes();
  if (const Node *inner = node.input(0)->node(); primitiveOf(*inner) == Primitive::View) {
    Indices map =
        applyMap(inner->indices("map"), applyMap(node.indices("map"), coordinatesOf(sizes)));
    if (std::ranges::any_of(map,
                            [](const Index &at) { return at.complexity() > mostComplexIndex; })) {
      node.setInput(0, insertCopy(inner->output(), &node));
    } else {
      node.set("map", std::move(map));
      node.setInput(0, inner->input(0));
    }
  }
  bool identity = sizes == node.input(0)->sizes() && node.indices("map") == coordinatesOf(sizes);
  return identity ? node.input(0) : nullptr;
}

/// For views of `x * c`, where the constant c is one number that shrinks a little: x and c.
std::optional<std::pair<Value *, Scalar>> shrunken(Value *value) {
  const Node &product = *baseOf(value)->node();
  const Tensor *factor =
      mapOpOf(product) == ScalarOp::Mul ? tensorOf(baseOf(product.input(1))) : nullptr;
  if (!factor || factor->numel() != 1 || product.input(0)->sizes() != product.output()->sizes())
    return std::nullopt;
  double magnitude = std::abs(factor->at(0).toFloat());
  if (!(magnitude >= 0x1p-6 && magnitude <= 1))
    return std::nullopt;
  return std::pair(product.input(0), factor->at(0));
}

/// Exporters scale both the queries and the keys of attention. A product reads its right-hand side
/// many times, so scaled keys would be stored. The queries take both factors, and cannot overflow.
void scaleOnlyTheLeft(Node &matmul, const PassContext &context) {
  Value *right = matmul.input(1);
  auto keys = shrunken(right);
  bool isView = isPrimitive(right, Primitive::View);
  if (!keys || !shrunken(matmul.input(0)) ||
      (isView ? right->node()->input(0) : right) != baseOf(right))
    return;
  Builder builder(&matmul, context.assumptions);
  builder.place = matmul.place;
  Expr unscaled{&builder, keys->first};
  if (isView) {
    unscaled = view(unscaled, right->sizes(), right->node()->indices("map"));
    if (isPrimitive(unscaled.value, Primitive::View))
      composeViews(*unscaled.value->node());
  }
  matmul.setInput(
      0, map(ScalarOp::Mul, {{&builder, matmul.input(0)}, builder.scalar(keys->second)}).value);
  matmul.setInput(1, unscaled.value);
}

} // namespace

void simplifyAlgebra(Graph &graph, const PassContext &context) {
  for (Node *node : graph.nodes()) {
    auto primitive = primitiveOf(*node);
    Value *simpler = nullptr;
    if (primitive == Primitive::Map)
      simpler = simplifyMap(*node, *mapOpOf(*node));
    else if (primitive == Primitive::View || primitive == Primitive::Gather)
      simpler = composeViews(*node);
    else if (primitive == Primitive::Matmul)
      scaleOnlyTheLeft(*node, context);
    if (simpler && simpler->sizes() == node->output()->sizes())
      node->output()->replaceAllUsesWith(simpler);
  }
}

} // namespace fusejit
