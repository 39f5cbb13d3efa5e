#pragma once

#include <nanobind/nanobind.h>

#include "fusejit/Driver/Module.h"

namespace fusejit::python {

/// Adds `_Testing`, which gives the program generator the test hooks and guard pages.
void defineTesting(nanobind::module_ &extension);

/// Applies a `_Testing` object.
void applyTesting(nanobind::handle testing, Options &options);

} // namespace fusejit::python
