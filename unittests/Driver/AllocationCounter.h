#pragma once

#include <cstdint>

namespace fusejit::test {

/// How often any thread has called malloc or one of its relatives, as operator new does too.
int64_t allocationCount();

} // namespace fusejit::test
