#pragma once

#include <nanobind/nanobind.h>

#include "fusejit/Driver/Module.h"

namespace fusejit::python {

/// The inputs of one call. Its tensors borrow Python's memory, and stay valid without the GIL for
/// as long as both this object and the tuple of arguments live.
class Arguments {
public:
  /// An Error names the argument that cannot be converted.
  Arguments(const Module &module, nanobind::handle tuple);

  std::span<const Datum> values() const { return converted; }
  bool hasTorchTensor() const { return sawTorch; }

private:
  void convert(nanobind::handle object, Datum &datum, int depth);
  void convertItems(nanobind::handle iterable, std::vector<Datum> &items, int depth);
  void keepAlive(nanobind::object object);

  std::vector<Datum> converted;
  std::vector<nanobind::object> owners;
  bool sawTorch = false;
};

} // namespace fusejit::python
