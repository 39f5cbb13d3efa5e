#pragma once

#include "fusejit/IR/Program.h"
#include "fusejit/Support/Check.h"

#include <set>

namespace fusejit {

/// Follows attribute reads from a method's self argument through the model's objects.
class ObjectTracker {
public:
  /// What a value is known to be.
  struct Binding {
    const Field *field;
    /// As in a state_dict, such as "encoder.layer.0".
    std::string path;
    /// Null if the field holds data, or an object that exists at run time.
    const Object *object;
  };

  /// `self` is the model, or null if the graph does not take it. The objects in `dynamic` fields
  /// are not followed.
  ObjectTracker(const Program &program, const Value *self, std::set<const Field *> dynamic = {});
  ObjectTracker(const ObjectTracker &) = delete;
  ObjectTracker &operator=(const ObjectTracker &) = delete;

  /// Takes nodes in program order. Returns the binding of the node's output, if it has one.
  const Binding *track(const Node &node);
  const Binding *find(const Value *value) const;
  /// The attribute that `node` sets, if it is a prim::SetAttr on one of the model's objects.
  std::optional<Binding> targetOf(const Node &node) const;

private:
  Binding attributeOf(const Node &node, const Binding &owner, const std::string &name) const;

  Field root;
  std::set<const Field *> dynamic;
  std::unordered_map<const Value *, Binding> bindings;
};

/// Whether the node may pick an item of a ModuleList or a ModuleDict.
inline bool isIndexing(const Node &node) {
  return (node.is("aten::__getitem__") || node.is("prim::ModuleContainerIndex")) &&
         node.inputs().size() == 2;
}

/// Reports a user's error at the node's place, if it has one.
template <typename... Args>
[[noreturn]] void failAt(const Node &node, fmt::format_string<Args...> format, Args &&...args) {
  fail("{}{}{}", node.place, node.place.empty() ? "" : ": ",
       fmt::format(format, std::forward<Args>(args)...));
}

} // namespace fusejit
