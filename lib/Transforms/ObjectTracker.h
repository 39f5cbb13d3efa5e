#pragma once

#include "fusejit/IR/Program.h"
#include "fusejit/Support/Check.h"

namespace fusejit {

/// Follows attribute reads from a method's self argument through the model's objects.
class ObjectTracker {
public:
  /// What a value is known to be.
  struct Binding {
    const Field *field;
    /// As in a state_dict, such as "encoder.layer.0".
    std::string path;

    /// Null if the field holds data.
    const Object *object() const;
  };

  /// `self` is the model, or null if the graph does not take it.
  ObjectTracker(const Program &program, const Value *self);
  ObjectTracker(const ObjectTracker &) = delete;
  ObjectTracker &operator=(const ObjectTracker &) = delete;

  /// Takes nodes in program order. Returns the binding of the node's output, if it has one.
  const Binding *track(const Node &node);
  const Binding *find(const Value *value) const;

private:
  Field root;
  std::unordered_map<const Value *, Binding> bindings;
};

/// Reports a user's error at the node's place, if it has one.
template <typename... Args>
[[noreturn]] void failAt(const Node &node, fmt::format_string<Args...> format, Args &&...args) {
  fail("{}{}{}", node.place, node.place.empty() ? "" : ": ",
       fmt::format(format, std::forward<Args>(args)...));
}

} // namespace fusejit
