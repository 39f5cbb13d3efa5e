#pragma once

#include "fusejit/Support/Allocator.h"

namespace fusejit {

/// For tests, since sanitizers do not see generated code. Each block ends at an unreadable page, or
/// starts at one, and is filled with a pattern that is no likely result. A block that ends at the
/// page is only as aligned as its size.
std::shared_ptr<const Allocator> guardPageAllocator(bool guardStart);

} // namespace fusejit
