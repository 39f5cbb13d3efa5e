#pragma once

#include "fusejit/Ops/Schema.h"

// The strides that PyTorch gives each op's results. They decide whether a later reshape or
// `contiguous` shares memory, so they matter only to a model that writes to tensors.

namespace fusejit {

struct NewResult {
  const Schema &schema;
  std::span<const Abstract> arguments;
  const TensorObject &made;
  /// Its place among the op's results.
  size_t position;

  Assumptions &assumptions() const { return made.read().assumptions(); }
  size_t rank() const { return made.sizes().size(); }
  const TensorObject &tensor(size_t argument) const {
    return arguments[argument].get<TensorObject>();
  }
};

/// The rule of an op, or null if its results are contiguous. A rule gives the order of a result's
/// dimensions, or nothing for row-major.
LayoutRule layoutRuleOf(const Schema &schema, bool isPointwise);

} // namespace fusejit
