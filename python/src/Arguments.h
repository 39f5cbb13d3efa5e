#pragma once

#include <nanobind/nanobind.h>

#include "fusejit/Driver/Module.h"

namespace fusejit::python {

/// Values converted from Python. Their tensors borrow Python's memory, and stay valid without the
/// GIL for as long as this object lives.
class Arguments {
public:
  /// The inputs of one call. `keywords` is a dict or null. An Error names the input at fault.
  Arguments(const Module &module, nanobind::handle tuple, nanobind::handle keywords);
  /// One value by itself.
  Arguments(nanobind::handle object, bool wantsTensor);

  std::span<const Datum> values() const { return converted; }
  bool hasTorchTensor() const { return sawTorch; }
  /// Keeps the tensors' memory alive beyond this object.
  std::shared_ptr<void> shareMemory() const;

private:
  void convertInput(const Module &module, nanobind::handle object, size_t position);
  void convertKeywords(const Module &module, nanobind::handle keywords);
  void convert(nanobind::handle object, Datum &datum, int depth);
  void convertItems(nanobind::handle iterable, std::vector<Datum> &items, int depth);
  void keepAlive(nanobind::object object);

  nanobind::object source;
  std::vector<Datum> converted;
  std::vector<nanobind::object> owners;
  bool sawTorch = false;
};

} // namespace fusejit::python
