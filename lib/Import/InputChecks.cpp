#include "InputChecks.h"

#include <fmt/format.h>

namespace fusejit {

void checkDeclaredTensor(NodeWriter &out, Value *tensor, const Type &type,
                         std::span<const Dimension> dimensions) {
  if (type.kind != Type::Kind::Tensor || !type.dtype)
    return;
  List sizes;
  for (const Index &size : type.sizes.value_or(Indices()))
    sizes.items.emplace_back(size.isConstant() ? size.constant() : -1);
  out.append("prim::CheckTensor", {tensor, out.integer(scalarTypeCode(*type.dtype)),
                                   type.sizes ? out.constant(sizes) : nullptr,
                                   out.constant(describeDeclared(type, dimensions))});
}

void checkDeclaredInputs(Function &function) {
  const Block &block = function.graph->block();
  NodeWriter out(block.front() ? block.front() : block.returnNode());
  for (size_t i = 0; i < function.arguments.size(); ++i) {
    out.place = fmt::format("input '{}'", function.arguments[i].name);
    checkDeclaredTensor(out, block.inputs()[i], function.arguments[i].type, function.dimensions);
  }
  function.declaresShapes = true;
}

} // namespace fusejit
