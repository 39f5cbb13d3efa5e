#pragma once

#include "../Archive.h"

#include <map>

namespace fusejit::torchscript {

/// Where the parts of one saved source file came from in the model's original Python.
class DebugRecords {
public:
  DebugRecords() = default;
  /// Reads the records beside the source file `path`. Any that are missing or odd tell nothing.
  DebugRecords(const Archive &archive, const std::string &path);

  /// Such as "model.py:12", or empty. It lives as long as this does.
  std::string_view placeAt(size_t offset) const;

private:
  /// Each holds from its offset in the saved source up to the next.
  std::map<size_t, std::string> places;
};

} // namespace fusejit::torchscript
