#pragma once

#include "fusejit/IR/Graph.h"

#include <limits>
#include <optional>
#include <set>

// A model as its file describes it: code that calls other code, and a tree of objects with data.

namespace fusejit {

/// A size that the file declares to vary. In declared types, symbol n stands for dimension n.
struct Dimension {
  std::string name;
  int64_t min = 0, max = std::numeric_limits<int64_t>::max();
};

/// One of a function's inputs or results.
struct Argument {
  std::string name;
  /// As declared.
  Type type;
  std::optional<Datum> defaultValue;
  /// The complete type of the tensor that it was traced with. Files do not keep its values.
  std::optional<Type> example;
  /// Whether the file lacks its place among the source's parameters, so that only its name is safe.
  bool needsName = false;
};

/// A free function, or a method. It has one argument for each input of its graph.
struct Function {
  std::unique_ptr<Graph> graph;
  std::vector<Argument> arguments;
  /// Whether the first input is the object that it is called on.
  bool takesSelf = false;
  /// Where the file names or types them. Several are the items of the tuple that it returns.
  std::vector<Argument> results;
  std::vector<Dimension> dimensions;
  /// Whether its tensors' declared types are a promise, which the graph checks, and not just what
  /// it was traced with. A size that they leave open is then a symbol from the first call on.
  bool declaresShapes = false;

  /// The arguments that a caller passes: all but self.
  std::span<const Argument> parameters() const {
    return std::span(arguments).subspan(takesSelf ? 1 : 0);
  }
};

struct Class {
  std::map<std::string, Type, std::less<>> attributes;
  /// Each is the function "<class>.<method>".
  std::vector<std::string> methods;
  /// Otherwise it is a TorchScript class, whose instances a program may make and pass around.
  bool isModule = true;
};

struct Object;
struct Field;

/// A list, tuple or dict with objects in it, which a Datum cannot hold.
struct ContainerOfObjects {
  Type::Kind kind;
  /// For a dict, keys and values in turn.
  std::vector<Field> items;
};

/// The value of an object's attribute.
struct Field : std::variant<Datum, const Object *, MissingTensor, ContainerOfObjects> {
  using variant::variant;
};

/// A module, or an instance of a TorchScript class.
struct Object {
  std::string className;
  std::map<std::string, Field, std::less<>> fields;
  /// What `__setstate__` takes, if the class has that method. Such an object has no fields yet.
  std::optional<Field> savedState;
};

struct Program {
  /// Both by qualified name, such as "__torch__.Encoder.forward" and "__torch__.Encoder".
  std::map<std::string, Function, std::less<>> functions;
  std::map<std::string, Class, std::less<>> classes;
  /// Owns every object. The first is the model itself.
  std::vector<std::unique_ptr<Object>> objects;
  /// Attributes that held one list or dict when they were saved, and now each hold a copy.
  std::set<const Field *> sharedContainers;
  /// What `torch.jit.save` was given as `_extra_files`.
  std::map<std::string, std::string> extraFiles;

  Object &addObject(std::string className);
  const Object &root() const;
  bool isModule(std::string_view className) const {
    auto found = classes.find(className);
    return found == classes.end() || found->second.isModule;
  }
  /// Null if the class has no such method.
  const Function *findMethod(std::string_view className, std::string_view name) const;
  /// A method of the model. If there is none, the Error lists those that it has.
  const Function &method(std::string_view name = "forward") const;
};

/// Such as "float32[batch, 384]", with the names of `dimensions`. Other types are as in
/// TorchScript.
std::string describeDeclared(const Type &type, std::span<const Dimension> dimensions);

/// "encoder.layer" for "encoder" and "layer", or just `name` if `prefix` is empty.
std::string qualify(std::string_view prefix, std::string_view name);

} // namespace fusejit
