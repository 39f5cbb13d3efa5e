// The input's lines are a package's table of weights, its table of constants and its program.

#include "Harness.h"

using namespace fusejit::fuzz;

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  std::string_view rest(data, size);
  auto takeLine = [&] {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    return line;
  };
  static const std::string storage(256, '\2');
  importRecords({{"archive_format", "pt2"},
                 {"data/weights/storage", storage},
                 {"data/constants/storage", storage},
                 {"data/weights/model_weights_config.json", takeLine()},
                 {"data/constants/model_constants_config.json", takeLine()},
                 {"models/model.json", rest}});
  return 0;
}

size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t maxSize, unsigned seed) {
  return mutateWith(mutateJson, data, size, maxSize, seed);
}
