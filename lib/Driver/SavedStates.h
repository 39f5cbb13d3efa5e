#pragma once

#include "Engine.h"

#include "fusejit/IR/Program.h"

namespace fusejit {

/// Gives each object that was saved by `__getstate__` its fields, by running its `__setstate__`.
void restoreSavedStates(Engine &engine, Program &program);

} // namespace fusejit
