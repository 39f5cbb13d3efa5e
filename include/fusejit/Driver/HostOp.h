#pragma once

#include "fusejit/Support/Datum.h"

#include <functional>
#include <span>

namespace fusejit {

/// An op that the embedder supplies. It has either a callback or a composition.
struct HostOp {
  /// In PyTorch's notation, such as "my::scale(Tensor x, float by=2.0) -> Tensor".
  std::string schema;
  /// Takes one value for each of the schema's arguments, and gives several results as a tuple.
  /// Tensors are the model's own, valid until it returns; lists and dicts are copies. Several
  /// threads may call it at once. An exception that it throws ends the model's call. The call's
  /// CallOptions are checked just before, on the same thread.
  std::function<Datum(std::span<const Datum>)> callback;
  /// Text IR with one input for each argument. It replaces the node, and so it fuses.
  std::string composition;
};

} // namespace fusejit
