#pragma once

#include "Engine.h"

#include "fusejit/IR/Program.h"

namespace fusejit {

/// Makes a function of each host op that is a composition, so that inlining replaces its nodes.
/// Marks the nodes of callbacks whose schema says that they write nothing.
void addHostOps(const Engine &engine, Program &program);

} // namespace fusejit
