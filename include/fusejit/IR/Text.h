#pragma once

#include "fusejit/IR/Graph.h"

// TorchScript's text form, with index expressions added for sizes and attributes.

namespace fusejit {

struct PrintOptions {
  /// Numbers every value, so that graphs of equal structure print alike. A tensor constant whose
  /// values are left out shows its address and layout, so that equal text means equal graphs.
  bool anonymous = false;
};

std::string print(const Graph &graph, PrintOptions options = {});

/// An Error names the line and the column. The graph is not verified.
std::unique_ptr<Graph> parseGraph(std::string_view text);

/// Whether `text` opens as a graph does, after any comments.
bool startsLikeGraph(std::string_view text);

} // namespace fusejit
