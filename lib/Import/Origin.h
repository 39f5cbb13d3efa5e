#pragma once

#include "fusejit/Support/ModelSource.h"

namespace fusejit {

/// Where a model's file lies, and the record of what its importer has read.
struct Origin {
  /// Empty for bytes that lie nowhere.
  std::filesystem::path path;
  Provenance &provenance;

  /// The real path of a file that the model names, which is recorded as its companion. An Error
  /// unless that lies within the model's folder.
  std::filesystem::path locate(std::string_view location) const;

  void record(std::string_view bytes) const;
  /// `tensor` must be contiguous.
  void record(const Tensor &tensor) const;
};

} // namespace fusejit
