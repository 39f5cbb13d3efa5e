// The input is the source of an archive whose model is of the class M.

#include "Harness.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  fusejit::fuzz::importRecords({{"version", size % 2 ? "3" : "10"}, // Old ops are upgraded.
                                {"code/__torch__.py", {data, size}},
                                {"data.pkl", "c__torch__\nM\n)\x81}b."},
                                {"constants.pkl", "(K\1]K\2a}K\3K\4sK\5\x88\x86Nt."}});
  return 0;
}
