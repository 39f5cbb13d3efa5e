#include "Progress.h"

#include <fmt/format.h>

#include <unistd.h>

#include <chrono>

namespace fusejit::cli {

std::function<void(size_t, size_t)> progressOnTerminal() {
  using Clock = std::chrono::steady_clock;
  if (isatty(STDERR_FILENO) == 0)
    return nullptr;
  return [start = Clock::now(), isShown = false](size_t done, size_t total) mutable {
    constexpr std::string_view clearLine = "\r\x1b[K";
    if (done < total && Clock::now() - start > std::chrono::milliseconds(500)) {
      fmt::print(stderr, "{}compiling kernel {} of {}", clearLine, done + 1, total);
      isShown = true;
    } else if (isShown) {
      fmt::print(stderr, "{}", clearLine);
      isShown = false;
    }
  };
}

} // namespace fusejit::cli
