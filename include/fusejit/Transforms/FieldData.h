#pragma once

#include "fusejit/IR/Program.h"

// A Datum cannot hold an object. On its way into a running program, an object is a Dict of its
// fields after a first key of None, which no dict of TorchScript's can have.

namespace fusejit {

class FieldData {
public:
  explicit FieldData(const Program &program);

  /// An Error if it holds an object that another field holds too, since the two would part.
  Datum of(const Field &field);

private:
  void count(const Field &field);
  Datum ofObject(const Object &object);

  std::unordered_map<const Object *, size_t> references;
  size_t depth = 0;
};

/// The way back: gives `object` the fields of a program's object. Declared types tell which dicts
/// in them are objects too.
void setFields(Program &program, Object &object, const Dict &fields);

} // namespace fusejit
