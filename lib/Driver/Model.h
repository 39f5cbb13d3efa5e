#pragma once

#include "Method.h"

#include "fusejit/Transforms/Flatten.h"

namespace fusejit {

/// A loaded file: its program, and its methods as far as they have been asked for.
class Model {
public:
  /// With `memory`, `path` is only its name.
  Model(const std::filesystem::path &path, const ModelBytes *memory, const Options &options);

  /// An Error if there is no such method, or if it uses something that is not supported.
  Method &method(std::string_view name);
  /// For a method that has not been asked for.
  MethodReport inspect(const std::string &name);
  const Program &program() const { return loaded; }
  /// The attributes that some method changes, by path, with the values that the file gives them.
  const Dict &initialState() const { return flat.state; }

  /// The file's name, for messages.
  const std::string name;
  Provenance provenance;
  Engine engine;

private:
  std::unique_ptr<Graph> &preparedGraph(std::string_view name);

  Program loaded;
  /// A graph moves from here to its Method.
  FlatModel flat;
  std::mutex mutex;
  std::map<std::string, std::unique_ptr<Method>, std::less<>> methods;

public:
  Pool<Workspace> workspaces;
};

} // namespace fusejit
