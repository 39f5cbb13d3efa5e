#pragma once

#include <nanobind/nanobind.h>

#include "fusejit/Driver/HostOp.h"

namespace fusejit::python {

/// Converts a fusejit.HostOp. The result owns the callable, and any thread may run or drop it.
HostOp toHostOp(nanobind::handle op);

} // namespace fusejit::python
