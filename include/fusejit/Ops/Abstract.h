#pragma once

#include "fusejit/Ops/NeedsRuntime.h"
#include "fusejit/Ops/TensorObject.h"

#include <bit>

// A value of the program. Specialisation knows all of it but for tensors' elements and symbols'
// values. A running program uses the same type, so that ops on numbers, strings and containers are
// defined once for both.

namespace fusejit {

struct Abstract;
struct Items;

/// A list or a tuple. Or a dict or an object of a class, as keys and values in turn. Copies refer
/// to the same items.
struct Container {
  Type::Kind kind;
  std::shared_ptr<Items> items;
};

/// While specialising: a float that changes between calls. A symbol holds its bits.
struct SymbolicFloat {
  Index bits;
  double pin(Assumptions &assumptions) const {
    return std::bit_cast<double>(assumptions.pin(bits));
  }
};

/// While specialising: an argument that can be passed on but not looked into, such as a list that
/// grows. Any question about it throws NeedsRuntime.
struct Opaque {
  size_t argument;
};

/// While running: a tensor.
using LiveTensor = std::shared_ptr<Tensor>;

/// A future or an awaitable. The specialiser and the runtime each derive their own.
struct Deferred {
  Deferred();
  virtual ~Deferred();
  /// Its arguments until it has run, and then its result.
  std::vector<Abstract> held;
};

struct Abstract : std::variant<None, bool, Index, double, SymbolicFloat, std::string, TensorObject,
                               LiveTensor, Container, std::shared_ptr<Deferred>, Opaque> {
  using variant::variant;
  Abstract(Expr tensor) : variant(TensorObject(tensor)) {}
  static Abstract container(Type::Kind kind, std::vector<Abstract> items);
  /// `tensor` converts each tensor in `datum`. The containers of a `constant` cannot be changed.
  static Abstract of(const Datum &datum, bool constant,
                     const std::function<Abstract(const Tensor &)> &tensor);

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
  bool isTensor() const { return is<TensorObject>() || is<LiveTensor>(); }
  bool isContainer(Type::Kind kind) const {
    return is<Container>() && get<Container>().kind == kind;
  }
  /// Whether this is a list or a tuple.
  bool isSequence() const {
    return isContainer(Type::Kind::List) || isContainer(Type::Kind::Tuple);
  }

  /// An Error unless isSequence().
  const std::vector<Abstract> &items() const;
  /// The items of a container of that kind, and otherwise an Error.
  const std::vector<Abstract> &itemsOf(Type::Kind kind) const;
  /// The same, to change. Throws NeedsRuntime if the container outlives the region.
  std::vector<Abstract> &mutableItemsOf(Type::Kind kind) const;

  bool isInstanceOf(const Type &type) const;
  /// Python's `is`. Throws NeedsRuntime where only the running program can tell.
  bool isSameObject(const Abstract &other) const;
  /// Its type, for messages.
  std::string describe() const;
  /// As Python's str() shows it.
  std::string text(Assumptions &assumptions) const;
};

struct Items {
  std::vector<Abstract> values;
  /// While specialising: its number among the arguments' objects, if it is one of them.
  std::optional<size_t> argument;
  bool isConstant = false;
  /// While running: whether it has been changed. Plans then no longer look into it, or there would
  /// be one for each of its lengths.
  bool varies = false;
};

} // namespace fusejit
