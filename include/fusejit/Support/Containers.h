#pragma once

#include "fusejit/Support/Datum.h"

namespace fusejit {

/// Takes keys and values in turn.
Dict dictOfPairs(std::vector<Datum> items);

/// The tensors in a datum, depth first. A dict's are those of its values.
std::vector<Tensor> tensorsOf(const Datum &datum);

} // namespace fusejit
