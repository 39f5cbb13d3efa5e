#pragma once

#include "Model.h"

namespace fusejit {

/// Builds the plans that calls like `examples` need, at every size of the dynamic dimensions. A
/// method that is several plans is run to find them, on copies and with new state.
void prepareMethod(Model &model, Method &method, std::span<const Datum> examples,
                   const CallOptions &options);

} // namespace fusejit
