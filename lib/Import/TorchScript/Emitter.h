#pragma once

#include "SourceLibrary.h"

namespace fusejit::torchscript {

/// Builds the SSA graph of one function. It knows no schemas: an op's node has the arguments that
/// the source passes, the names of the trailing ones in `keywords`, and one output of type Any.
class Emitter {
public:
  /// An Error names the line.
  static Function emitFunction(SourceLibrary &library, const Statement &definition);

private:
  /// The variables that a block assigns. Ordered, so that a node's outputs are too.
  using Scope = std::map<std::string, Value *>;

  Emitter(SourceLibrary &library, Graph &graph)
      : library(library), graph(graph), block(&graph.block()), scopes(1) {}

  Node *append(std::string kind, std::span<Value *const> inputs = {});
  Value *appendValue(std::string kind, std::span<Value *const> inputs, Type type = {});
  Value *appendConstant(Datum value);
  /// Null if the variable is not defined here.
  Value *lookUp(const std::string &name) const;
  void bind(const std::string &name, Value *value);
  /// Runs `emit` with `inner` as the current block, and returns what it assigned.
  Scope within(Block *inner, const std::function<void()> &emit);

  // Statements.
  std::vector<Argument> emitBody(const Statement &definition);
  void emitStatements(std::span<const Statement> statements);
  void emitStatement(const Statement &statement);
  void emitAssignment(const Statement &statement);
  void assign(const Expr &target, Value *value);
  void emitIf(const Statement &statement);
  void emitLoop(const Statement &statement);
  void emitWith(const Statement &statement);
  void emitClosure(const Statement &definition);

  // Expressions.
  Value *emit(const Expr &expr);
  Value *emitInPlace(const Expr &expr);
  std::vector<Value *> emitAll(std::span<const Expr> exprs);
  /// The dotted name that `expr` spells, unless it starts with a variable.
  std::string globalName(const Expr &expr) const;
  Value *emitConstant(const Expr &expr, Datum value);
  Value *emitGlobal(const std::string &name);
  Value *emitGetAttr(Value *object, const std::string &name);
  void emitSetAttr(Value *object, const std::string &name, Value *value);
  Value *emitTuple(std::span<const Expr> items);
  Value *emitSubscript(const Expr &expr);
  Value *emitSlice(const Expr &expr);
  /// Gives `type` to a value that was only just created. Any other keeps its own.
  static Value *annotate(Value *value, Type type);

  // Calls.
  /// Null if the call has no result.
  Value *emitCall(const Expr &call);
  /// Appends a node that takes `inputs` and then the call's arguments.
  Node *appendCall(std::string kind, const Expr &call, std::vector<Value *> inputs = {});
  Value *emitOp(std::string kind, const Expr &call);
  Value *emitMethodCall(const Expr &call);
  Value *emitFunctionCall(const Expr &call);
  Value *emitBuiltin(const std::string &name, const Expr &call);
  Value *emitToList(Type type, const Expr &tensor);
  Value *emitAnnotate(Type type, const Expr &operand);
  Value *emitIsInstance(const Expr &operand, const Expr &classes);

  SourceLibrary &library;
  Graph &graph;
  Block *block;
  std::vector<Scope> scopes;
  size_t line = 0;
  /// Of the expression or statement at hand, in the original Python.
  std::string_view place;
};

/// A type without what is known of its tensors' dtypes and sizes, as source would declare it.
Type withoutShapes(Type type);
/// The type of item `index` of a container, as far as it is known.
Type itemType(const Type &container, std::optional<int64_t> index);

} // namespace fusejit::torchscript
