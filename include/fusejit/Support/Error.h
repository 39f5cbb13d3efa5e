#pragma once

#include <stdexcept>

namespace fusejit {

/// The base class of every error. The message names the place and the cause.
class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// A call that its CallOptions stopped.
class Cancelled : public Error {
public:
  using Error::Error;
};

/// A broken invariant: a fault in fusejit, not in the caller's model or inputs.
class InternalError : public Error {
public:
  using Error::Error;
};

} // namespace fusejit
