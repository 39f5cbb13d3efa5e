#include "NodeWriter.h"

#include <utility>

namespace fusejit {
namespace {

constexpr size_t nodeBytes = sizeof(Node) + sizeof(Value);

} // namespace

Node *NodeWriter::append(const std::string &kind, const Values &inputs) {
  budget.spend(nodeBytes + kind.size() + place.size() + (inputs.size() * sizeof(Use)));
  Node *node = position->graph().create(kind);
  for (Value *input : inputs)
    node->addInput(input ? input : constant(None()));
  node->place = place;
  return node->insertBefore(position);
}

Value *NodeWriter::constant(Datum value) {
  budget.spend(nodeBytes + sizeof(Datum) + heapBytes(value));
  return position->graph().createConstant(std::move(value))->insertBefore(position)->output();
}

Values NodeWriter::unpack(Value *sequence, size_t count, const Type &item) {
  budget.spend(count * sizeof(Value));
  Node *node = append("prim::ListUnpack", {sequence});
  while (node->outputs().size() < count)
    node->addOutput(item);
  return node->outputs();
}

void NodeWriter::fillBlock(Node &owner, const std::function<Values(Block &)> &body) {
  Block *block = owner.addBlock();
  Node *outer = std::exchange(position, block->returnNode());
  for (Value *output : body(*block))
    block->addOutput(output);
  position = outer;
}

} // namespace fusejit
