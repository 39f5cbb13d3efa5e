#include "fusejit/Support/TensorFile.h"

#include "Support/Fixtures.h"
#include "fusejit/Support/Allocator.h"

#include <fmt/format.h>

#include <sys/resource.h>

#include <csignal>
#include <fstream>

namespace fusejit::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::Key;

std::string littleEndian(uint64_t value, size_t width) {
  return {reinterpret_cast<const char *>(&value), width};
}

std::string npy(const std::string &header, const std::string &data = "", char version = 1) {
  return "\x93NUMPY"s + version + '\0' + littleEndian(header.size(), version == 1 ? 2 : 4) +
         header + data;
}

std::string npyHeader(std::string_view type, std::string_view shape) {
  return fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': {}, }}\n", type, shape);
}

std::string safetensors(const std::string &header, const std::string &data = "") {
  return littleEndian(header.size(), 8) + header + data;
}

std::string entry(std::string_view dtype, std::string_view shape, std::string_view offsets) {
  return fmt::format(R"({{"dtype": "{}", "shape": {}, "data_offsets": {}}})", dtype, shape,
                     offsets);
}

class TensorFile : public testing::Test {
protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  std::string path() const { return folder + "/tensors"; }
  std::string fileWith(const std::string &bytes) const {
    std::ofstream(path(), std::ios::binary) << bytes;
    return path();
  }
  std::string contents() const {
    return (std::ostringstream() << std::ifstream(path(), std::ios::binary).rdbuf()).str();
  }
  template <typename Reader>
  void expectRefusal(Reader read, const std::string &bytes, const std::string &reason) const {
    EXPECT_THAT([&] { read(fileWith(bytes)); },
                testing::AllOf(failsWith(path()), failsWith(reason)));
  }

  std::string folder = testing::TempDir() + "fusejit-XXXXXX";
};

TEST_F(TensorFile, NpyRoundTrips) {
  for (DType dtype : allDTypes) {
    if (dtype == DType::BFloat16)
      continue;
    for (const Dims &sizes : {Dims{}, Dims{5}, Dims{2, 0}, Dims{2, 3, 4}}) {
      Tensor tensor = iota(dtype, sizes);
      writeNpy(path(), tensor);
      EXPECT_EQ(describe(readNpy(path())), describe(tensor));
      EXPECT_EQ(elements(readNpy(path())), elements(tensor));
    }
  }
}

TEST_F(TensorFile, NpyIsWrittenAsNumPyWritesIt) {
  writeNpy(path(), restride(iota(DType::UInt8, {5}), {2}, {-2}, 3));
  std::string header = "{'descr': '|u1', 'fortran_order': False, 'shape': (2,), }";
  header.resize(117, ' ');
  EXPECT_EQ(contents(), npy(header + "\n", "\3\1"));
}

TEST_F(TensorFile, NpyIsReadInEveryVersionAndOrder) {
  std::string header = R"({"shape":(2L,3L),"fortran_order":True,"descr":">i2"})";
  for (char version = 1; version <= 3; ++version) {
    Tensor tensor = readNpy(fileWith(npy(header, "\0\1\0\4\0\2\0\5\0\3\1\0"s, version)));
    EXPECT_EQ(describe(tensor), "int16[2, 3]");
    EXPECT_TRUE(tensor.isContiguous());
    EXPECT_THAT(elements(tensor), ElementsAre(1, 2, 3, 4, 5, 256));
  }
}

TEST_F(TensorFile, BoolsBecomeZeroOrOne) {
  Tensor tensor = readNpy(fileWith(npy(npyHeader("'|b1'", "(2,)"), "\0\7"s)));
  EXPECT_EQ(tensor.as<uint8_t>()[0], 0);
  EXPECT_EQ(tensor.as<uint8_t>()[1], 1);
}

TEST_F(TensorFile, BadNpyIsRefused) {
  expectRefusal(readNpy, "some other file", "not a .npy file");
  expectRefusal(readNpy, npy("{}", "", 4), "version 4.0");
  expectRefusal(readNpy, npy("{'descr': '<f4'}"), "'fortran_order' is missing");
  expectRefusal(readNpy, npy("{'descr': '<f4"), "malformed header");
  expectRefusal(readNpy, npy("{'colour': 1}"), "unexpected key 'colour'");
  expectRefusal(readNpy, npy(npyHeader("'<c8'", "()")), "'<c8' is not supported");
  expectRefusal(readNpy, npy(npyHeader("[('a', '<f4')]", "()")), "structured dtypes");
  expectRefusal(readNpy, npy(npyHeader("'<f4'", "(-1,)")), "negative size");
  expectRefusal(readNpy, npy(npyHeader("'<f4'", "(4294967296, 4294967296)")), "too large");
  expectRefusal(readNpy, npy(npyHeader("'<f4'", "(99999999999999999999,)")), "fits 64 bits");
  expectRefusal(readNpy, npy(npyHeader("'<f4'", "(1000000000000,)")), "truncated");
}

TEST_F(TensorFile, SafetensorsRoundTrip) {
  for (DType dtype : allDTypes) {
    Tensor transposed = restride(iota(dtype, {6}), {3, 2}, {1, 3});
    std::vector<NamedTensor> written{
        {"z", transposed}, {"empty", iota(dtype, {0, 2})}, {"a \"b\"", iota(dtype, {})}};
    writeSafetensors(path(), written);
    std::vector<NamedTensor> read = readSafetensors(path());
    ASSERT_EQ(read.size(), written.size());
    for (size_t i = 0; i < read.size(); ++i) {
      EXPECT_EQ(read[i].first, written[i].first);
      EXPECT_EQ(describe(read[i].second), describe(written[i].second));
      EXPECT_EQ(elements(read[i].second), elements(written[i].second));
    }
  }
}

TEST_F(TensorFile, SafetensorsAreAligned) {
  writeSafetensors(path(), std::vector<NamedTensor>{{"narrow", iota(DType::UInt8, {3})},
                                                    {"wide", iota(DType::Int64, {1})}});
  EXPECT_THAT(readSafetensors(path()), ElementsAre(Key("wide"), Key("narrow")));
  EXPECT_EQ(contents().size() % 8, 3U);
}

TEST_F(TensorFile, SafetensorsMetadataIsSkipped) {
  std::string header = R"({"__metadata__": {"a": "b"}, "x": )" + entry("I8", "[1]", "[0, 1]") + "}";
  EXPECT_THAT(readSafetensors(fileWith(safetensors(header, "\1"))), ElementsAre(Key("x")));
}

TEST_F(TensorFile, BadSafetensorsAreRefused) {
  auto expectBadEntry = [&](const std::string &fields, const std::string &reason) {
    expectRefusal(readSafetensors, safetensors("{\"x\": " + fields + "}", "1234"), reason);
  };
  expectRefusal(readSafetensors, "some other file", "not a safetensors file");
  expectRefusal(readSafetensors, littleEndian(UINT64_MAX, 8) + "{}", "truncated");
  expectBadEntry("[", "malformed header");
  expectBadEntry(std::string(2000, '['), "nesting is deeper");
  expectBadEntry(entry("\\\"" + std::string(2000, '['), "[4]", "[0, 4]"), "[[' is not supported");
  expectBadEntry(R"({"dtype": "F32"})", "'shape' not found");
  expectBadEntry(entry("F8_E5M2", "[4]", "[0, 4]"), "tensor 'x': the dtype 'F8_E5M2'");
  expectBadEntry(entry("F32", "[-1]", "[0, 4]"), "'shape' is not a list");
  expectBadEntry(entry("F32", "[1]", "[0, 18446744073709551615]"), "'data_offsets' is not a list");
  expectBadEntry(entry("F32", "[4294967296, 4294967296]", "[0, 0]"), "too large");
  expectBadEntry(entry("F32", "[2]", "[0, 4]"), "does not span the 8 bytes");
  expectBadEntry(entry("F16", "[1]", "[2, 4]"), "begins at 2");
  expectBadEntry(entry("F16", "[1]", "[0, 2]"), "2 bytes after the last tensor");
}

TEST_F(TensorFile, EveryTruncationIsRefused) {
  auto truncateEverywhere = [&](auto read) {
    for (std::string bytes = contents(); !bytes.empty();) {
      bytes.pop_back();
      expectRefusal(read, bytes, bytes.size() > 8 ? "truncated" : "file");
    }
  };
  writeNpy(path(), iota(DType::Float32, {3}));
  truncateEverywhere(readNpy);
  writeSafetensors(path(), std::vector<NamedTensor>{{"x", iota(DType::Float32, {3})}});
  truncateEverywhere(readSafetensors);
}

TEST_F(TensorFile, RunningOutOfMemoryIsAnError) {
  writeNpy(path(), iota(DType::Float32, {3}));
  auto exhausted = std::make_shared<const Allocator>(
      Allocator{[](size_t) -> void * { throw std::bad_alloc(); }});
  AllocatorScope scope(exhausted);
  EXPECT_THAT([&] { readNpy(path()); }, failsWith(path() + ": out of memory"));
}

TEST_F(TensorFile, BadPathsAreRefused) {
  Tensor tensor = iota(DType::Float32, {3});
  EXPECT_THAT([&] { readNpy(path()); }, failsWith("No such file"));
  EXPECT_THAT([&] { readSafetensors(folder); }, failsWith("Is a directory"));
  EXPECT_THAT([&] { writeNpy(path() + "/x.npy", tensor); }, failsWith("No such file"));
  EXPECT_THAT([&] { writeNpy(folder, tensor); }, failsWith("not a regular file"));
}

TEST_F(TensorFile, AFailedWriteChangesNothing) {
  fileWith("before");
  Tensor tensor = iota(DType::BFloat16, {3});
  EXPECT_THAT([&] { writeNpy(path(), tensor); }, failsWith("cannot hold bfloat16"));
  std::vector<NamedTensor> twins(2, {"x", tensor});
  EXPECT_THAT([&] { writeSafetensors(path(), twins); }, failsWith("'x' is taken"));

  // A limit on the size of files stands in for a full disk. It binds only the child process.
  auto writeOnFullDisk = [&] {
    std::signal(SIGXFSZ, SIG_IGN);
    rlimit limit{1000, 1000};
    setrlimit(RLIMIT_FSIZE, &limit);
    auto write = [&] { writeNpy(path(), iota(DType::Float32, {1000})); };
    _exit(testing::Value(write, failsWith("cannot write the file")) ? 0 : 1);
  };
  EXPECT_EXIT(writeOnFullDisk(), testing::ExitedWithCode(0), "");

  EXPECT_EQ(contents(), "before");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 1);
}

} // namespace
} // namespace fusejit::test
