// The input's first byte picks one of an archive's pickles, and the rest replaces it.

#include "Harness.h"

#include <array>

using namespace fusejit::fuzz;

namespace {

constexpr std::string_view source = R"(class M(Module):
  def forward(self: __torch__.M, x: Tensor, y: Tensor=CONSTANTS.c0):
    return torch.add(x, CONSTANTS.c0)
class Restored(Module):
  def __setstate__(self: __torch__.Restored, state: Any):
    self.state = state
)";

/// seeds.py numbers them alike.
constexpr std::array pickles{"data.pkl", "constants.pkl", "traced_inputs.pkl",
                             "code/__torch__.py.debug_pkl"};

} // namespace

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  if (size == 0)
    return -1;
  static const std::string storage(6 * sizeof(float), '\2');
  std::map<std::string, std::string_view> records{{"version", "10"},
                                                  {"code/__torch__.py", source},
                                                  {"data.pkl", "c__torch__\nM\n)\x81}b."},
                                                  {"constants.pkl", "N\x85."},
                                                  {"data/0", storage},
                                                  {"data/1", storage},
                                                  {"constants/0", storage}};
  records[pickles[static_cast<uint8_t>(data[0]) % pickles.size()]] = {data + 1, size - 1};
  importRecords(records);
  return 0;
}
