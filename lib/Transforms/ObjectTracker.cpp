#include "ObjectTracker.h"

namespace fusejit {
namespace {

/// The attribute that `node` reads from the object that is its first input. Indexing a ModuleList
/// or a ModuleDict reads one too.
std::optional<std::string> attributeRead(const Node &node, const Object &object) {
  if (node.is("prim::GetAttr"))
    return node.string("name");
  if (!node.is("aten::__getitem__") || node.inputs().size() != 2)
    return std::nullopt;
  const Datum *key = constantOf(node.input(1));
  if (key && key->is<int64_t>())
    return fmt::to_string(key->get<int64_t>());
  if (key && key->is<std::string>())
    return key->get<std::string>();
  failAt(node, "indexing a {} by anything but a constant is not supported", object.className);
}

} // namespace

const Object *ObjectTracker::Binding::object() const {
  const auto *object = std::get_if<const Object *>(field);
  return object ? *object : nullptr;
}

ObjectTracker::ObjectTracker(const Program &program, const Value *self) : root(&program.root()) {
  if (self)
    bindings.emplace(self, Binding{&root, ""});
}

const ObjectTracker::Binding *ObjectTracker::track(const Node &node) {
  const Binding *owner = node.inputs().empty() ? nullptr : find(node.input(0));
  if (!owner || !owner->object() || node.outputs().size() != 1)
    return nullptr;
  if (node.is("prim::unchecked_cast"))
    return &(bindings[node.output()] = *owner);

  const Object &object = *owner->object();
  std::optional<std::string> name = attributeRead(node, object);
  if (!name)
    return nullptr;
  if (object.savedState)
    failAt(node, "{} restores its attributes with __setstate__, which is not supported",
           object.className);
  auto found = object.fields.find(*name);
  if (found == object.fields.end())
    failAt(node, "{} has no attribute '{}'", object.className, *name);
  return &(bindings[node.output()] = {&found->second, qualify(owner->path, *name)});
}

const ObjectTracker::Binding *ObjectTracker::find(const Value *value) const {
  auto found = bindings.find(value);
  return found == bindings.end() ? nullptr : &found->second;
}

} // namespace fusejit
