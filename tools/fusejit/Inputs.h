#pragma once

#include "fusejit/Driver/Module.h"

namespace fusejit::cli {

/// The forms that an input takes on the command line, for --help.
extern const char *const inputsHelp;

/// Makes a model's inputs from command-line arguments. With no arguments, it draws them at random
/// in the shapes that the model's file records.
std::vector<Datum> makeInputs(std::span<const std::string> arguments,
                              std::span<const Parameter> parameters, uint64_t seed);

} // namespace fusejit::cli
