#pragma once

#include "fusejit/Support/ModelSource.h"

namespace fusejit {

/// Where a model's file lies, and the record of what its importer has read.
struct Origin {
  /// Empty for bytes that lie nowhere.
  std::filesystem::path path;
  Provenance &provenance;

  void record(std::string_view bytes) const;
  /// `tensor` must be contiguous.
  void record(const Tensor &tensor) const;
};

} // namespace fusejit
