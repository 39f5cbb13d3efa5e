#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

// Reads the pickles that torch.jit.save writes, as data. A pickle can name any Python callable:
// this knows the few that TorchScript uses, calls none, and refuses the rest.

namespace fusejit::torchscript {

/// Values may share their items, and may form cycles.
struct PickleValue {
  enum class Kind : uint8_t {
    None,
    Bool,
    Int,
    Float,
    String,
    List,
    Tuple,
    Dict,    ///< Its items are keys and values in turn.
    Global,  ///< Its text is a qualified name.
    Storage, ///< Its items are "storage", a class, a key, a device and a length.
    Tensor,  ///< Its items are a storage, an offset, sizes, strides, and autograd's state.
    Object,  ///< Its text names its class, and its only item is its state.
  };
  Kind kind = Kind::None;
  int64_t integer = 0;
  double real = 0;
  std::string text;
  std::vector<PickleValue *> items;

  /// Returns this value, or raises an Error if it is of another kind.
  const PickleValue &as(Kind expected) const;
  /// An item that must exist and be of that kind.
  const PickleValue &item(size_t index, Kind expected) const;
};

class Pickle {
public:
  explicit Pickle(std::string_view bytes);
  Pickle(const Pickle &) = delete;
  Pickle &operator=(const Pickle &) = delete;

  const PickleValue &root() const { return *result; }

private:
  std::deque<PickleValue> values;
  const PickleValue *result;
};

} // namespace fusejit::torchscript
