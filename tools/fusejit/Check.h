#pragma once

#include <string>

namespace fusejit::cli {

/// Prints what each method takes and gives, and what it needs that is not supported. That is then
/// an Error too.
void checkModel(const std::string &path);

} // namespace fusejit::cli
