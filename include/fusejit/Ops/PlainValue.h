#pragma once

#include "fusejit/Ops/Abstract.h"

namespace fusejit {

/// The datum for None, a string, or a number that is no symbol. Nothing for any other value.
inline std::optional<Datum> plainValueOf(const Abstract &value) {
  if (value.is<Index>() && value.get<Index>().isConstant())
    return value.get<Index>().constant();
  if (value.is<double>())
    return value.get<double>();
  if (value.is<bool>())
    return value.get<bool>();
  if (value.is<std::string>())
    return value.get<std::string>();
  if (value.is<None>())
    return None();
  return std::nullopt;
}

} // namespace fusejit
