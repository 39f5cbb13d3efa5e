#pragma once

#include <cstddef>
#include <functional>

namespace fusejit::cli {

/// For Options::onProgress. It shows nothing for a quick compile, or unless stderr is a terminal.
std::function<void(size_t, size_t)> progressOnTerminal();

} // namespace fusejit::cli
