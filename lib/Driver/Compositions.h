#pragma once

#include "Engine.h"

#include "fusejit/IR/Program.h"

namespace fusejit {

/// Makes a function of each host op that is a composition, so that inlining replaces its nodes.
void addCompositions(const Engine &engine, Program &program);

} // namespace fusejit
