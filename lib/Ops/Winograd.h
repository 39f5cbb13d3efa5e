#pragma once

#include "Windows.h"

namespace fusejit {

/// A 3 x 3 convolution in 16 multiplications for each 2 x 2 outputs, not 36, if that would pay.
std::optional<Expr> tryWinograd(Expr x, Expr weight, const WindowAxes &axes);

} // namespace fusejit
