#include "Check.h"

#include "PrintText.h"
#include "fusejit/Driver/Module.h"
#include "fusejit/Support/Check.h"

#include <fmt/ranges.h>

namespace fusejit::cli {

void checkModel(const std::string &path) {
  std::vector<std::string> blocked;
  for (const MethodReport &method : Module::inspect(path)) {
    printText(stdout, "{}\n", method.name);
    for (const Parameter &input : method.inputs)
      printText(stdout, "  input {}: {}{}\n", input.name, input.description,
                input.defaultValue ? " (optional)" : "");
    for (const Parameter &output : method.outputs)
      printText(stdout, "  output {}: {}\n", output.name, output.description);
    for (const auto &[name, place, uses] : method.unsupportedOps)
      printText(stdout, "  unsupported {}: {} use{}{}{}\n", name, uses, uses == 1 ? "" : "s",
                place.empty() ? ""
                : uses == 1   ? ", at "
                              : ", the first at ",
                place);
    if (method.refusal)
      printText(stdout, "  unsupported: {}\n", *method.refusal);
    if (method.refusal || !method.unsupportedOps.empty())
      blocked.push_back(method.name);
    else
      printText(stdout, "  every op is supported\n");
  }
  if (!blocked.empty())
    fail("{}: not everything in {} is supported", path, fmt::join(blocked, ", "));
}

} // namespace fusejit::cli
