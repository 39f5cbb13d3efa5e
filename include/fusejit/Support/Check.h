#pragma once

#include "fusejit/Support/Error.h"

#include <fmt/format.h>

#include <string_view>
#include <utility>

namespace fusejit {

/// Reports a user's error.
template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args &&...args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

/// Reports a broken invariant.
template <typename... Args>
[[noreturn]] void internalError(fmt::format_string<Args...> format, Args &&...args) {
  throw InternalError("internal error: " + fmt::format(format, std::forward<Args>(args)...));
}

/// Checks an invariant or a precondition, in every build type.
inline void require(bool holds, std::string_view expectation) {
  if (!holds) [[unlikely]]
    internalError("{}", expectation);
}

/// Runs `body`, and puts `place` in front of the message of any error that it raises.
template <typename Body>
decltype(auto) withPlace(std::string_view place, Body &&body) {
  try {
    return std::forward<Body>(body)();
  } catch (const InternalError &error) {
    throw InternalError(fmt::format("{}: {}", place, error.what()));
  } catch (const Cancelled &error) {
    throw Cancelled(fmt::format("{}: {}", place, error.what()));
  } catch (const Error &error) {
    fail("{}: {}", place, error.what());
  }
}

} // namespace fusejit
