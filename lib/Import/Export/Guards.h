#pragma once

#include "../NodeWriter.h"

namespace fusejit::pt2 {

/// The leaves of a call's inputs, by each path that may name them, such as "/batch/mask/0".
using InputsByPath = std::unordered_map<std::string, Value *>;

/// Checks one of the assumptions that export made about the inputs. It is a Python expression, such
/// as "L['x'].size()[0] % 2 == 0".
void checkGuard(NodeWriter &out, const std::string &code, const InputsByPath &inputs);

} // namespace fusejit::pt2
