#pragma once

#include "Families.h"

#include <algorithm>

namespace fusejit {

/// A letter, or below zero a dimension of the ellipsis, counted from its end.
using Labels = std::vector<int>;

inline constexpr auto holds = std::ranges::contains;

inline Labels joined(Labels first, const Labels &second) {
  first.append_range(second);
  return first;
}

/// Contracts the pair with the smallest result, until one term is left.
Expr contractAll(const std::vector<Expr> &tensors, const std::vector<Labels> &inputs,
                 const Labels &output);

void defineEinsum(OpRegistry &ops);

} // namespace fusejit
