#pragma once

#include <nanobind/nanobind.h>

#include "fusejit/Support/Datum.h"

namespace fusejit::python {

/// Makes a Python object that shares a tensor's memory: numpy::wrap or torch::wrap.
using TensorWrapper = nanobind::object (*)(Tensor);

/// Moves what a model returned into Python objects.
nanobind::object toPython(Datum &&datum, TensorWrapper wrap);

/// Messages and models quote bytes from files, so what is not UTF-8 is escaped.
nanobind::object toPython(std::string_view text);

} // namespace fusejit::python
