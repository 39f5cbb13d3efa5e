#pragma once

#include "fusejit/IR/Program.h"

#include <exception>

// Later passes see one graph for each method, with no calls and no modules in it.

namespace fusejit {

/// The most nodes that inlining may create. A few short functions can expand exponentially.
inline constexpr size_t maxInlinedNodes = 1'000'000;

inline bool onlySavesOrLoads(std::string_view method) {
  return method == "__getstate__" || method == "__setstate__";
}

/// A copy of a function, with each call replaced by its callee's body. Besides prim::CallMethod and
/// prim::CallFunction, calls are prim::Enter, prim::Exit, and any op for which the program has a
/// function of its name. Forks become closures. Each node's place gains the path of its submodule.
/// Recursion is an Error.
std::unique_ptr<Graph> inlineCalls(const Program &program, const Function &function);

/// Turns each prim::forkClosure into a prim::fork, and each prim::awaitableClosure into a
/// prim::awaitable. Their inputs are the captured values, and their Subgraph is a copy of the body.
void liftClosures(Graph &graph);

/// A method's graph, or else why it has none.
struct FlatMethod {
  /// Its inputs are the method's parameters(), after the state if it uses any.
  std::unique_ptr<Graph> graph;
  std::exception_ptr error;

  /// Runs `step` unless an earlier one failed, and keeps its Error.
  void attempt(const std::function<void()> &step);
};

struct FlatModel {
  std::map<std::string, FlatMethod> methods;
  /// The attributes that some method changes, by path. Objects are as FieldData gives them.
  Dict state;

  /// Raises the method's Error, or one that lists the methods if there is none of that name.
  std::unique_ptr<Graph> &graphOf(const Program &program, std::string_view name);
};

/// Inlines every method of the model. Attributes that none changes become prim::Constant nodes,
/// named by their paths. The others are read and set by path on the state.
FlatModel flattenModel(const Program &program);

/// One method of flattenModel().
std::unique_ptr<Graph> flatten(const Program &program, std::string_view method = "forward");

} // namespace fusejit
