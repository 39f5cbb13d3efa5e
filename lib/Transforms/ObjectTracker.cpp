#include "ObjectTracker.h"

namespace fusejit {
namespace {

/// The attribute that `node` reads from the object that is its first input. Indexing a ModuleList
/// or a ModuleDict reads one too.
std::optional<std::string> attributeRead(const Node &node) {
  if (node.is("prim::GetAttr"))
    return node.string("name");
  if (!isIndexing(node))
    return std::nullopt;
  const Datum *key = constantOf(node.input(1));
  if (key && key->is<int64_t>())
    return fmt::to_string(key->get<int64_t>());
  if (key && key->is<std::string>())
    return key->get<std::string>();
  return std::nullopt;
}

} // namespace

ObjectTracker::ObjectTracker(const Program &program, const Value *self,
                             std::set<const Field *> dynamic)
    : root(&program.root()), dynamic(std::move(dynamic)) {
  if (self)
    bindings.emplace(self, Binding{&root, "", &program.root()});
}

ObjectTracker::Binding ObjectTracker::attributeOf(const Node &node, const Binding &owner,
                                                  const std::string &name) const {
  auto found = owner.object->fields.find(name);
  if (found == owner.object->fields.end())
    failAt(node, "{} has no attribute '{}'", owner.object->className, name);
  const Field *field = &found->second;
  const auto *object = std::get_if<const Object *>(field);
  return {field, qualify(owner.path, name), object && !dynamic.contains(field) ? *object : nullptr};
}

const ObjectTracker::Binding *ObjectTracker::track(const Node &node) {
  const Binding *owner = node.inputs().empty() ? nullptr : find(node.input(0));
  if (!owner || !owner->object || node.outputs().size() != 1)
    return nullptr;
  if (node.is("prim::unchecked_cast"))
    return &(bindings[node.output()] = *owner);
  std::optional<std::string> name = attributeRead(node);
  return name ? &(bindings[node.output()] = attributeOf(node, *owner, *name)) : nullptr;
}

std::optional<ObjectTracker::Binding> ObjectTracker::targetOf(const Node &node) const {
  const Binding *owner = node.is("prim::SetAttr") ? find(node.input(0)) : nullptr;
  if (!owner || !owner->object)
    return std::nullopt;
  return attributeOf(node, *owner, node.string("name"));
}

const ObjectTracker::Binding *ObjectTracker::find(const Value *value) const {
  auto found = bindings.find(value);
  return found == bindings.end() ? nullptr : &found->second;
}

} // namespace fusejit
