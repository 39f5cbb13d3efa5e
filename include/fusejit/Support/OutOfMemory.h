#pragma once

#include "fusejit/Support/Check.h"

#include <new>

namespace fusejit {

/// Runs `body`, and makes running out of memory an Error that starts with `place`. By then `body`
/// has freed what it held, so there is room for the message.
template <typename Body>
decltype(auto) catchingOutOfMemory(std::string_view place, Body &&body) {
  try {
    return std::forward<Body>(body)();
  } catch (const std::bad_alloc &) {
    fail("{}: out of memory", place);
  }
}

/// withPlace for the library's entry points, which raise nothing but Errors.
template <typename Body>
decltype(auto) atEntryPoint(std::string_view place, Body &&body) {
  return catchingOutOfMemory(
      place, [&]() -> decltype(auto) { return withPlace(place, std::forward<Body>(body)); });
}

} // namespace fusejit
