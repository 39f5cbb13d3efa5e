// The container, the pickles and the storages of an archive, and files that are not archives.

#include "ModelFiles.h"

#include <fstream>
#include <limits>
#include <sstream>

namespace fusejit::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

class ArchiveTest : public ModelFiles {
protected:
  void setField(const std::string &value) {
    setPickle("data", pickle::object("M", {{"w", value}}));
  }

  Datum loadField(const std::string &value) {
    setField(value);
    return std::get<Datum>(load().root().fields.at("w"));
  }

  std::string fieldError(const std::string &value) {
    setField(value);
    return error();
  }

  std::string archiveBytes() const {
    std::stringstream bytes;
    bytes << std::ifstream(writeArchive(), std::ios::binary).rdbuf();
    return bytes.str();
  }
};

TEST_F(ArchiveTest, ReadsPlainValues) {
  std::string intList = pickle::global("torch.jit._pickle", "build_intlist") +
                        pickle::tuple({pickle::list({"K\xff", "M\xff\xff", "J\xff\xff\xff\xff"})}) +
                        'R';
  std::string device = pickle::global("torch", "device") + pickle::text("cpu") + "\x85R";
  std::string enumMember = pickle::global("__torch__", "Color") + "K\x02R";
  Datum value =
      loadField(pickle::tuple({"N\x88", "G\x40\x04\0\0\0\0\0\0"s, intList, device + "q\x07",
                               "h\x07", enumMember, pickle::dict({{"k", pickle::integer(-5)}})}));
  EXPECT_TRUE(
      identical(value, Tuple{{None{}, true, 2.5, List{{int64_t{255}, int64_t{65535}, int64_t{-1}}},
                              "cpu"s, "cpu"s, int64_t{2}, Dict{{"k"s}, {int64_t{-5}}}}}));
}

TEST_F(ArchiveTest, ViewsShareAnAlignedStorageThatOutlivesTheFile) {
  Datum views = loadField(pickle::tuple({pickle::tensor(), pickle::tensor({{2, 2}, {1, 3}, 1})}));
  std::filesystem::remove(folder / "model.pt");
  const auto &whole = views.get<Tuple>().items[0].get<Tensor>();
  const auto &part = views.get<Tuple>().items[1].get<Tensor>();
  EXPECT_EQ(reinterpret_cast<uintptr_t>(whole.data) % 64, 0);
  EXPECT_EQ(part.as<float>(), whole.as<float>() + 1);
  EXPECT_THAT(elements(part), ElementsAre(1, 4, 2, 5));
}

TEST_F(ArchiveTest, ReadsEmptyTensorsAndNormalisesBools) {
  records["data/0"] = "";
  EXPECT_EQ(describe(loadField(pickle::tensor({{0, 4}, {4, 1}, 9, 0}))), "float32[0, 4]");
  records["data/0"] = "\0\7"s;
  EXPECT_EQ(loadField(pickle::tensor({{2}, {1}, 0, 2, "BoolStorage"})).get<Tensor>().as<char>()[1],
            1);
}

TEST_F(ArchiveTest, ChecksTensorsAgainstTheirStorage) {
  constexpr int64_t huge = std::numeric_limits<int64_t>::max();
  const std::pair<pickle::TensorRecord, const char *> cases[] = {
      {{{7}, {1}}, "__torch__.M.w: float32[7] with strides [1] and offset 0 does not fit"},
      {{{6}, {1}, 1}, "does not fit"},
      {{{2}, {1}, -1}, "does not fit"},
      {{{2}, {1}, huge}, "does not fit"},
      {{{5}, {int64_t{1} << 62}}, "does not fit"},
      {{{huge, huge}, {0, 0}}, "does not fit"},
      {{{2, 3}, {1}}, "does not fit"},
      {{{2}, {-1}, 1}, "negative size or stride"},
      {{.length = huge}, "has 24 bytes"},
      {{.storage = "ComplexFloatStorage"}, "dtype ComplexFloat are not supported"},
      {{.key = "9"}, "lacks the record 'data/9'"}};
  for (const auto &[record, message] : cases)
    EXPECT_THAT(fieldError(pickle::tensor(record)), HasSubstr(message));
  EXPECT_THAT(
      fieldError(pickle::tuple({pickle::tensor(), pickle::tensor({.storage = "IntStorage"})})),
      HasSubstr("two dtypes"));
}

TEST_F(ArchiveTest, RefusesPicklesOutsideTheAllowList) {
  const std::pair<std::string, const char *> cases[] = {
      {pickle::global("os", "getcwd") + ")R", "'os.getcwd', which is not on the list"},
      {pickle::global("torch", "load"), "'torch.load', which is not on the list"},
      {pickle::global("torch", "FloatStorage") + ")R", "calls 'torch.FloatStorage'"},
      {pickle::global("collections", "OrderedDict") + ")\x81", "not a TorchScript class"},
      {pickle::global("torch._utils", "_rebuild_qtensor"), "quantised"},
      {pickle::global("__torch__.torch.classes.a", "B"), "C++ class"},
      {"\x93", "opcode 0x93"}};
  for (const auto &[value, message] : cases)
    EXPECT_THAT(fieldError(value), HasSubstr(message));
}

TEST_F(ArchiveTest, RefusesMalformedPickles) {
  const std::pair<std::string, const char *> cases[] = {
      {"", "empty stack"},
      {"N\x87", "empty stack"},
      {"t", "lacks a mark"},
      {"h\x01", "never stored"},
      {"X\xff\xff\xff\x7f", "truncated"},
      {"cos", "truncated"},
      {"}(Nu", "key without a value"},
      {"NNa", "None in place of a list"},
      {"\x8a\x09", "more than 64 bits"},
      {"]", "a list in place of an object"},
      {pickle::object("Other"), "no source for the class '__torch__.Other'"}};
  for (const auto &[value, message] : cases) {
    setPickle("data", value);
    EXPECT_THAT(error(), HasSubstr(message));
  }
}

TEST_F(ArchiveTest, LimitsWhatAPickleExpandsTo) {
  EXPECT_THAT(fieldError("]q\x01h\x01"
                         "a"),
              HasSubstr("nesting is deeper"));
  EXPECT_THAT(fieldError('N' + std::string(100'000, '\x85')), HasSubstr("nesting is deeper"));
  std::string doubling = pickle::text(std::string(1 << 20, 'x'));
  for (int level = 0; level < 60; ++level)
    doubling += "q\x01h\x01\x86";
  EXPECT_THAT(fieldError(doubling), HasSubstr("expands to more than"));
}

TEST_F(ArchiveTest, RecordsTracedInputsWithoutTheirValues) {
  records["traced_inputs/0"] = "";
  setPickle("traced_inputs",
            pickle::dict({{"forward", pickle::list({pickle::tensor({{2, 3}, {3, 1}})})}}));
  EXPECT_EQ(load().method().parameters()[0].example, Type::tensor(DType::Float32, {2, 3}));
}

TEST_F(ArchiveTest, DetectsDamage) {
  setField(pickle::tensor());
  records["data/0"] = "twenty-four bytes of it.";
  std::string bytes = archiveBytes();
  for (size_t length = 2; length < bytes.size(); length += 37)
    EXPECT_THAT(errorOf(writeFile("cut.pt", bytes.substr(0, length))),
                HasSubstr("truncated or damaged"));
  bytes[bytes.find("twenty")] = 'T';
  EXPECT_THAT(errorOf(writeFile("flipped.pt", bytes)), HasSubstr("'data/0' is damaged: CRC"));
}

TEST_F(ArchiveTest, DetectsDamageAnywhereInALargeRecord) {
  setField(pickle::tensor({.length = 100'002}));
  std::string &record = records["data/0"] = "start" + std::string(400'003, 'x');
  std::string bytes = archiveBytes();
  importModel(writeFile("whole.pt", bytes));
  for (size_t offset : {size_t{0}, size_t{1}, size_t{128} << 10, record.size() - 1}) {
    std::string flipped = bytes;
    flipped[bytes.find("startx") + offset] ^= 1;
    EXPECT_THAT(errorOf(writeFile("flipped.pt", flipped)), HasSubstr("'data/0' is damaged: CRC"));
  }
}

TEST_F(ArchiveTest, ChecksVersionAndByteOrder) {
  records[".data/version"] = "11\n";
  EXPECT_THAT(error(), HasSubstr("has version 11"));
  records[".data/version"] = "x";
  EXPECT_THAT(error(), HasSubstr("version record is damaged"));
  records["byteorder"] = "big";
  EXPECT_THAT(error(), HasSubstr("big-endian"));
}

TEST_F(ArchiveTest, NamesOtherZipFiles) {
  records.erase("constants.pkl");
  EXPECT_THAT(error(), HasSubstr("checkpoint from torch.save"));
  records.erase("data.pkl");
  EXPECT_THAT(error(), HasSubstr("no data.pkl"));
  records["archive_format"] = "pt2";
  EXPECT_THAT(error(), HasSubstr("holds no exported program"));
}

TEST_F(ArchiveTest, NamesForeignFiles) {
  const std::pair<std::string, const char *> cases[] = {
      {"", "other.pt: the file is empty"},
      {"\x10\0\0\0\0\0\0\0{}"s, "a safetensors file"},
      {"\x80\x02\x8a\x0a", "a checkpoint from torch.save"},
      {"\x80\x04N.", "a Python pickle"},
      {"version https://git-lfs", "Git LFS pointer"},
      {"\x17\xc3\x99", "unknown format"}};
  for (const auto &[bytes, message] : cases)
    EXPECT_THAT(errorOf(writeFile("other.pt", bytes)), HasSubstr(message));
  EXPECT_THAT(errorOf(folder), HasSubstr("is a folder"));
  EXPECT_THAT(errorOf(folder / "absent.pt"), HasSubstr("absent.pt: cannot read the file: No such"));
}

TEST_F(ArchiveTest, IgnoresTheExtensionAndUnusedSource) {
  records["code/__torch__/unused.py"] = "not Python (";
  EXPECT_EQ(errorOf(writeFile("archive.ir", archiveBytes())), "no error");
}

} // namespace
} // namespace fusejit::test
