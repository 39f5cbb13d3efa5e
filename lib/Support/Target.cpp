#include "fusejit/Support/Target.h"

#include "fusejit/Support/Check.h"

#include <algorithm>
#include <array>

namespace fusejit {
namespace {

/// From best to worst.
constexpr auto targets = std::to_array<Target>({
    {Target::Isa::Avx512, "avx512", 64, 32, 1 << 20},
    {Target::Isa::Avx2, "avx2", 32, 16, 1 << 19},
    {Target::Isa::Neon, "neon", 16, 32, 1 << 20},
});

} // namespace

Target Target::named(std::string_view name) {
  for (const Target &target : targets)
    if (name.empty() ? target.runsOnHost() : target.name == name)
      return target;
  if (name.empty())
    fail("this CPU has none of AVX-512, AVX2 with FMA, and NEON");
  fail("unknown target '{}'; the targets are avx512, avx2 and neon", name);
}

bool Target::runsOnHost() const {
#ifdef __x86_64__
  // Kernels may use all of a level, such as F16C and BMI2.
  if (isa == Isa::Avx512)
    return __builtin_cpu_supports("x86-64-v4");
  return isa == Isa::Avx2 && __builtin_cpu_supports("x86-64-v3");
#else
  return isa == Isa::Neon;
#endif
}

int Target::panelWidth(DType dtype, int64_t columns) const {
  int64_t vectors = std::max<int64_t>(1, (columns + lanes(dtype) - 1) / lanes(dtype));
  int64_t widest = vectorRegisters / 8;
  // Equal panels waste the fewest lanes: 96 columns are two panels of 48, not 64 and 32.
  int64_t panels = (vectors + widest - 1) / widest;
  int64_t each = (vectors + panels - 1) / panels;
  // With registers to spare, 160 columns are two panels of 80, not three of 64.
  if (widest > 2 && vectors % each != 0 && vectors % (widest + 1) == 0)
    each = widest + 1;
  return static_cast<int>(each) * lanes(dtype);
}

int Target::tileRows(DType dtype, int panelWidth) const {
  int vectors = panelWidth / lanes(dtype);
  // Beyond 8 rows their addresses no longer fit in the scalar registers.
  return std::min(8, (vectorRegisters - vectors - 2) / vectors);
}

} // namespace fusejit
