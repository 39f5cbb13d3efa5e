#include "ModelFiles.h"

#include "fusejit/IR/Text.h"
#include "fusejit/IR/Verifier.h"
#include "fusejit/Support/Check.h"
#include "fusejit/Transforms/Flatten.h"

#include <zip.h>

#include <fstream>

namespace fusejit::test {
namespace {

template <typename T>
std::string bytesOf(const T &value) {
  return {reinterpret_cast<const char *>(&value), sizeof value};
}

std::string integers(const std::vector<int64_t> &values) {
  std::string items;
  for (int64_t value : values)
    items += pickle::integer(value);
  return pickle::tuple({items});
}

} // namespace

std::string pickle::integer(int64_t value) { return "\x8a\x08" + bytesOf(value); }

std::string pickle::text(const std::string &value) {
  return 'X' + bytesOf(static_cast<uint32_t>(value.size())) + value;
}

std::string pickle::global(const std::string &module, const std::string &name) {
  return fmt::format("c{}\n{}\n", module, name);
}

std::string pickle::tuple(const std::vector<std::string> &items) {
  return fmt::format("({}t", fmt::join(items, ""));
}

std::string pickle::list(const std::vector<std::string> &items) {
  return fmt::format("]({}e", fmt::join(items, ""));
}

std::string pickle::dict(const Fields &fields) {
  std::string items;
  for (const auto &[name, value] : fields)
    items += text(name) + value;
  return "}(" + items + 'u';
}

std::string pickle::object(const std::string &name, const Fields &fields) {
  return global("__torch__", name) + ")\x81" + dict(fields) + 'b';
}

std::string pickle::tensor(const TensorRecord &record) {
  std::string storage = tuple({text("storage"), global("torch", record.storage), text(record.key),
                               text("cuda:0"), integer(record.length)});
  return global("torch._utils", "_rebuild_tensor_v2") +
         tuple({storage + 'Q', integer(record.offset), integers(record.sizes),
                integers(record.strides), "\x89", global("collections", "OrderedDict") + ")R"}) +
         'R';
}

ModelFiles::ModelFiles() {
  std::string pattern = testing::TempDir() + "fusejit-XXXXXX";
  require(mkdtemp(pattern.data()) != nullptr, "a test needs a temporary folder");
  folder = pattern;
  records["version"] = "10\n";
  records["data/0"] = records["constants/0"] = bytesOf(std::array<float, 6>{0, 1, 2, 3, 4, 5});
  setPickle("data", pickle::object("M"));
  setPickle("constants", pickle::tuple({}));
  setForward("x: Tensor", "\n    return x");
}

ModelFiles::~ModelFiles() { std::filesystem::remove_all(folder); }

void ModelFiles::setPickle(const std::string &name, const std::string &value) {
  records[name + ".pkl"] = "\x80\x02" + value + '.';
}

void ModelFiles::setForward(const std::string &parameters, const std::string &body,
                            const std::string &definitions) {
  setSource(fmt::format("class M(Module):\n  def forward(self: __torch__.M, {}):{}\n{}", parameters,
                        body, definitions));
}

std::filesystem::path ModelFiles::writeArchive() const {
  std::filesystem::path path = folder / "model.pt";
  zip_t *archive = zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  for (const auto &[name, bytes] : records) {
    zip_int64_t index = zip_file_add(archive, ("model/" + name).c_str(),
                                     zip_source_buffer(archive, bytes.data(), bytes.size(), 0), 0);
    // As in PyTorch's archives, only source is compressed.
    zip_set_file_compression(archive, index, name.ends_with(".py") ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                             0);
  }
  require(zip_close(archive) == 0, "a test must be able to write its archive");
  return path;
}

std::filesystem::path ModelFiles::writeFile(const std::string &name,
                                            const std::string &bytes) const {
  std::ofstream(folder / name, std::ios::binary) << bytes;
  return folder / name;
}

std::string ModelFiles::flattened() const {
  std::unique_ptr<Graph> graph = flatten(load());
  verify(*graph);
  return print(*graph);
}

std::string ModelFiles::errorOf(const std::filesystem::path &path) {
  try {
    flatten(importModel(path));
  } catch (const InternalError &) {
    throw;
  } catch (const Error &error) {
    return error.what();
  }
  return "no error";
}

} // namespace fusejit::test
