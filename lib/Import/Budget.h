#pragma once

#include "fusejit/IR/Type.h"

#include <string_view>

namespace fusejit {

/// Counts the memory that a file makes its importer take. A file can say a large thing once and
/// refer to it many times, so its own size bounds nothing.
class Budget {
public:
  /// `subject` starts the error's message, as in "the pickle", and must outlive this.
  explicit Budget(std::string_view subject, uint64_t limit = uint64_t{1} << 30)
      : subject(subject), limit(limit) {}

  /// Passing the limit is an Error.
  void spend(uint64_t bytes);
  /// Raises the limit.
  void grant(uint64_t bytes) { limit += bytes; }

private:
  std::string_view subject;
  uint64_t limit;
  uint64_t spent = 0;
};

/// How many times its own size a file may yield, by compression or by being read again.
inline constexpr uint64_t maxYield = 32;

/// The memory that a copy allocates. Copies share the elements of tensors.
size_t heapBytes(const Datum &datum);
size_t heapBytes(const Type &type);

} // namespace fusejit
