#pragma once

#include "fusejit/Ops/Builder.h"

#include <bit>

// What specialisation knows of a value: everything, but for tensors' elements and symbols' values.

namespace fusejit {

struct Abstract;

/// A tensor as the program sees it: an object that in-place ops change, and that may share its
/// memory with others. Copies refer to the same object.
class TensorObject {
public:
  /// `external` memory outlives the call: an input's or a weight's.
  explicit TensorObject(Expr contents, bool external = false);

  /// False once the memory has been written through another object.
  bool isCurrent() const { return state->writesSeen == state->memory->writes; }
  /// An Error unless isCurrent().
  Expr read() const;
  void write(Expr contents) const;
  /// From here on the two may share memory.
  void aliasWith(const TensorObject &base) const;
  /// Several of its elements may lie at one address, as may those of its views.
  void markOverlapping() const { state->mayOverlap = true; }
  bool mayShareMemory(const TensorObject &other) const {
    return state->memory == other.state->memory;
  }
  /// Whether this is an input or a weight itself, and no view of one.
  bool isExternal() const { return state->memory->external && !state->isAlias; }
  /// Python's `is`. An Error where only the running program could tell.
  bool isSameObject(const TensorObject &other) const;

private:
  struct Memory {
    bool external;
    int writes = 0;
  };
  struct State {
    Expr contents;
    std::shared_ptr<Memory> memory;
    int writesSeen = 0;
    bool isAlias = false;
    bool mayOverlap = false;
  };
  std::shared_ptr<State> state;
};

/// A list, a tuple, or a dict as keys and values in turn. Copies refer to the same items.
struct Container {
  Type::Kind kind;
  std::shared_ptr<std::vector<Abstract>> items;
};

/// A float argument that changes between calls: a symbol holds its bits.
struct SymbolicFloat {
  Index bits;
  double pin(Assumptions &assumptions) const {
    return std::bit_cast<double>(assumptions.pin(bits));
  }
};

struct Abstract
    : std::variant<None, bool, Index, double, SymbolicFloat, std::string, TensorObject, Container> {
  using variant::variant;
  Abstract(Expr tensor) : variant(TensorObject(tensor)) {}
  static Abstract container(Type::Kind kind, std::vector<Abstract> items);
  static Abstract of(const Datum &constant, Builder &builder);

  template <typename T>
  bool is() const {
    return std::holds_alternative<T>(*this);
  }
  template <typename T>
  const T &get() const {
    return std::get<T>(*this);
  }
  bool isFloat() const { return is<double>() || is<SymbolicFloat>(); }
  bool isNumber() const { return is<bool>() || is<Index>() || isFloat(); }
  /// Whether this is a list or a tuple.
  bool isSequence() const;
  /// An Error unless isSequence().
  std::vector<Abstract> &items() const;
  bool isInstanceOf(const Type &type) const;
  /// Its type, for messages.
  std::string describe() const;
  /// As Python's str() shows it.
  std::string text(Assumptions &assumptions) const;
};

} // namespace fusejit
