#pragma once

#include "Support/Fixtures.h"
#include "fusejit/Import/Import.h"

namespace fusejit::test {

/// Each gives the opcodes that push one value.
namespace pickle {
using Fields = std::vector<std::pair<std::string, std::string>>;

std::string integer(int64_t value);
std::string text(const std::string &value);
std::string global(const std::string &module, const std::string &name);
std::string tuple(const std::vector<std::string> &items);
std::string list(const std::vector<std::string> &items);
std::string dict(const Fields &fields);
/// An instance of the class `__torch__.<name>`.
std::string object(const std::string &name, const Fields &fields = {});

struct TensorRecord {
  std::vector<int64_t> sizes{6};
  std::vector<int64_t> strides{1};
  int64_t offset = 0;
  int64_t length = 6;
  std::string storage = "FloatStorage";
  std::string key = "0";
};
std::string tensor(const TensorRecord &record = {});
} // namespace pickle

/// Writes models into a temporary folder. The archive starts as a module `M` that returns its
/// input, with the floats 0 to 5 as the storage "0" of each pickle.
class ModelFiles : public testing::Test {
protected:
  ModelFiles();
  ~ModelFiles() override;

  void setPickle(const std::string &name, const std::string &value);
  void setSource(const std::string &source) { records["code/__torch__.py"] = source; }
  /// Makes `forward` take self and `parameters`. The lines of `body` are indented by four.
  void setForward(const std::string &parameters, const std::string &body,
                  const std::string &definitions = "");

  std::filesystem::path writeArchive() const;
  std::filesystem::path writeFile(const std::string &name, const std::string &bytes) const;
  Program load() const { return importModel(writeArchive()); }
  /// The text of `forward`, flattened and verified.
  std::string flattened() const;
  /// The message of the Error that loading and flattening raises, which must not be internal.
  std::string error() const { return errorOf(writeArchive()); }
  static std::string errorOf(const std::filesystem::path &path);

  std::filesystem::path folder;
  std::map<std::string, std::string> records;
};

} // namespace fusejit::test
