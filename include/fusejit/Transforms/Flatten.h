#pragma once

#include "fusejit/IR/Program.h"

// Later passes see one graph, with no calls and no objects in it.

namespace fusejit {

/// The most nodes that inlining may create. A few short functions can expand exponentially.
inline constexpr size_t maxInlinedNodes = 1'000'000;

/// A copy of a method of the model, with every prim::CallMethod and prim::CallFunction replaced by
/// its callee's body. A node without a place gets the path of its submodule. Recursion is an Error.
std::unique_ptr<Graph> inlineCalls(const Program &program, const Function &method);

/// Replaces each prim::GetAttr on the model's objects with a prim::Constant, one for each attribute
/// and named by its path. Then removes the first input, which is the model. Writing an attribute
/// is an Error.
void freezeAttributes(const Program &program, Graph &graph);

/// Turns each prim::forkClosure into a prim::fork, and each prim::awaitableClosure into a
/// prim::awaitable. Their inputs are the captured values, and their Subgraph is a copy of the body.
void liftClosures(Graph &graph);

/// A method of the model, inlined and frozen. Its inputs are the method's parameters().
std::unique_ptr<Graph> flatten(const Program &program, std::string_view method = "forward");

} // namespace fusejit
