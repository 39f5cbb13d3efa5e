#pragma once

#include "Terms.h"

// Finds the changes to a formula's loops that make its addresses simple.

namespace fusejit::kernel {

struct Split {
  enum class Kind : uint8_t {
    /// Into an outer loop, and an inner one of extent `at`.
    Factor,
    /// Into the values below `at`, and the rest.
    Seam,
  };
  Kind kind;
  Var var;
  Index at;
};

/// A split of one of `vars` that cancels a division or decides a seam in `terms`.
std::optional<Split> findSplit(std::span<const Term *const> terms, std::span<const Var> vars,
                               const Indices &extents);

/// Whether `index` moves by a fixed step with each of `vars`.
bool isLinearIn(const Index &index, std::span<const Var> vars);
/// Whether `term` is such a load, at an address that it does not gather.
bool isLinearLoad(const Term &term, std::span<const Var> vars);

/// Whether `index` walks `outer` and `inner` as if they were one loop.
bool walksAsOne(const Index &index, Var outer, Var inner, const Indices &extents);
/// The same for everything in `terms`.
bool walksAsOne(std::span<const Term *const> terms, Var outer, Var inner, const Indices &extents);

} // namespace fusejit::kernel
