#pragma once

#include "fusejit/Support/Check.h"
#include "fusejit/Support/Tensor.h"

#include <iterator>

namespace fusejit {

/// The tensors of some of a frame's slots. It owns neither, so passing it costs no allocation and
/// no reference count. Going past either end is an Error.
template <typename View>
class SlotRange {
public:
  class Iterator {
  public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = TensorView;
    using difference_type = ptrdiff_t;
    using pointer = View *;
    using reference = View &;

    Iterator() = default;
    Iterator(View *slots, const uint32_t *position) : slots(slots), position(position) {}
    View &operator*() const { return slots[*position]; }
    View *operator->() const { return &**this; }
    Iterator &operator++() {
      ++position;
      return *this;
    }
    Iterator operator++(int) { return {slots, position++}; }
    bool operator==(const Iterator &) const = default;

  private:
    View *slots = nullptr;
    const uint32_t *position = nullptr;
  };

  SlotRange(View *slots, std::span<const uint32_t> numbers) : slots(slots), numbers(numbers) {}

  Iterator begin() const { return {slots, numbers.data()}; }
  Iterator end() const { return {slots, numbers.data() + numbers.size()}; }
  size_t size() const { return numbers.size(); }
  bool empty() const { return numbers.empty(); }
  View &operator[](size_t index) const {
    if (index >= size())
      fail("tensor {} is out of range for a step with {}", static_cast<ptrdiff_t>(index), size());
    return slots[numbers[index]];
  }
  View &front() const { return (*this)[0]; }
  View &back() const { return (*this)[size() - 1]; }

  /// The inputs without the first `leading` and the last `trailing`.
  SlotRange skip(size_t leading, size_t trailing = 0) const
    requires std::is_const_v<View>
  {
    if (leading > size() || trailing > size() - leading)
      fail("cannot skip {} and {} of {} inputs", leading, trailing, size());
    return {slots, numbers.subspan(leading, size() - leading - trailing)};
  }

private:
  View *slots;
  std::span<const uint32_t> numbers;
};

using InputRange = SlotRange<const TensorView>;
using OutputRange = SlotRange<TensorView>;

} // namespace fusejit
