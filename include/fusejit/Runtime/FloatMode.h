#pragma once

#include <cstdint>

namespace fusejit {

/// While it lives, this thread rounds to nearest, keeps subnormals and traps on nothing, whatever
/// mode the host has set. <cfenv> cannot see the flush-to-zero bits, and takes far longer.
class DefaultFloatMode {
public:
  DefaultFloatMode() : found(read()) {
    if (differs())
      write(standard);
  }
  DefaultFloatMode(const DefaultFloatMode &) = delete;
  ~DefaultFloatMode() {
    if (differs())
      write(found);
  }

private:
#ifdef __x86_64__
  static constexpr uint64_t standard = 0x1F80, statusFlags = 0x3F;
  static uint64_t read() { return __builtin_ia32_stmxcsr(); }
  static void write(uint64_t mode) { __builtin_ia32_ldmxcsr(mode); }
#else
  static constexpr uint64_t standard = 0, statusFlags = 0;
  static uint64_t read() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#endif
  bool differs() const { return (found & ~statusFlags) != standard; }

  uint64_t found;
};

} // namespace fusejit
