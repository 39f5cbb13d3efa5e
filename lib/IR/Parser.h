#pragma once

#include "fusejit/IR/Graph.h"
#include "fusejit/IR/Scanner.h"

// The parts of the text form's grammar.

namespace fusejit {

/// Comma-separated index expressions, up to and including `close`.
Indices parseIndices(Scanner &scanner, std::string_view close);
Type parseType(Scanner &scanner);
/// Comma-separated types, up to and including `close`.
std::vector<Type> parseTypes(Scanner &scanner, std::string_view close);
/// The value of attribute `name` of `node`, whose outputs are typed already.
Attribute parseAttribute(Scanner &scanner, const Node &node, std::string_view name);
/// A graph and the subgraphs that follow it.
std::unique_ptr<Graph> parseGraph(Scanner &scanner);

} // namespace fusejit
