#pragma once

#include "fusejit/Ops/Builder.h"
#include "fusejit/Support/Error.h"

#include <gmock/gmock.h>

#include <algorithm>

namespace fusejit {

/// An empty graph to build in, for a call whose symbols have the values below.
class OpsFixture : public testing::Test {
protected:
  Expr input(DType dtype, const Indices &sizes) {
    return {&builder, graph.block().addInput(Type::tensor(dtype, sizes))};
  }
  Expr input(const Indices &sizes) { return input(DType::Float32, sizes); }
  /// Whether what was built also serves a call with these symbols.
  bool admits(const std::vector<int64_t> &symbols) const {
    return std::ranges::all_of(assumptions.guards(),
                               [&](const Guard &guard) { return guard.holds(symbols); });
  }

  Index four{Variable{Variable::Kind::Size, 0}};
  Index alsoFour{Variable{Variable::Kind::Size, 1}};
  Index one{Variable{Variable::Kind::Size, 2}};
  Assumptions assumptions{{4, 4, 1}};
  Graph graph;
  Builder builder{graph.block().returnNode(), assumptions};
};

inline auto failsWith(const std::string &text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

} // namespace fusejit
