#pragma once

#include "Ast.h"

// A few ops changed their meaning, and an archive's version says which meaning its source has:
//
//   before 4     div truncates the quotient of two integers
//   before 5     full makes floats of an int or a bool, unless it is given a dtype
//   before 8, 9  linspace and logspace take 100 steps by default
//
// Version 10 only gave gelu a new argument, whose default is the old meaning.

namespace fusejit::torchscript {

inline constexpr int64_t newestVersion = 10;

/// The module that upgraded calls refer to, and its source.
inline constexpr std::string_view upgraderModule = "__upgraders__";
std::string_view upgraderSource();

/// Rewrites calls from an archive of `version` so that they keep their meaning.
void upgradeOperators(std::vector<Statement> &statements, int64_t version);

} // namespace fusejit::torchscript
