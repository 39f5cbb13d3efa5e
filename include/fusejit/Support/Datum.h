#pragma once

#include "fusejit/Support/Tensor.h"

#include <string>
#include <variant>
#include <vector>

namespace fusejit {

struct Datum;

struct None {};
struct List {
  std::vector<Datum> items;
};
struct Tuple {
  std::vector<Datum> items;
};
/// Keys and values run in parallel, in insertion order.
struct Dict {
  std::vector<Datum> keys;
  std::vector<Datum> values;
};

/// Anything that a model takes, returns or holds as a constant. A device is its name.
struct Datum : std::variant<None, bool, int64_t, double, std::string, Tensor, List, Tuple, Dict> {
  using variant::variant;

  template <typename T>
  bool is() const {
    return std::holds_alternative<T>(*this);
  }
  /// Null unless this holds a T.
  template <typename T>
  const T *getIf() const {
    return std::get_if<T>(this);
  }
  template <typename T>
  const T &get() const {
    return std::get<T>(*this);
  }
};

/// Whether one can replace the other: floats compare by bits, zero-dimensional tensors by value,
/// and other tensors by address, dtype and layout.
bool identical(const Datum &a, const Datum &b);

/// For messages, such as "float32[2, 3]", "int" or "list".
std::string describe(const Datum &datum);

} // namespace fusejit
