// A .npy file is a magic string, a version, the length of the header, the header, and the elements.

#include "fusejit/Support/BinaryFile.h"
#include "fusejit/Support/OutOfMemory.h"
#include "fusejit/Support/TensorFile.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

namespace fusejit {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t dataAlignment = 64;

/// NumPy's type strings, without their byte order.
using TypeCode = std::pair<DType, std::string_view>;
constexpr std::array<TypeCode, 12> typeCodes{{
    {DType::Bool, "b1"},
    {DType::UInt8, "u1"},
    {DType::UInt16, "u2"},
    {DType::UInt32, "u4"},
    {DType::UInt64, "u8"},
    {DType::Int8, "i1"},
    {DType::Int16, "i2"},
    {DType::Int32, "i4"},
    {DType::Int64, "i8"},
    {DType::Float16, "f2"},
    {DType::Float32, "f4"},
    {DType::Float64, "f8"},
}};

struct Header {
  DType dtype = DType::Float32;
  bool bigEndian = false;
  bool columnMajor = false;
  Dims sizes;
};

/// Parses a Python literal such as `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class HeaderParser {
public:
  explicit HeaderParser(std::string_view text) : rest(text) {}

  Header parse() {
    std::vector<std::string_view> missing{"descr", "fortran_order", "shape"};
    parseSequence("{", "}", [&] {
      std::string_view key = parseString();
      if (std::erase(missing, key) == 0)
        fail("malformed header: unexpected key '{}'", key);
      expect(":");
      if (key == "descr")
        parseElementType();
      else if (key == "fortran_order")
        header.columnMajor = parseBool();
      else
        parseSequence("(", ")", [&] { header.sizes.append(parseSize()); });
    });
    if (!missing.empty())
      fail("malformed header: '{}' is missing", missing.front());
    return header;
  }

private:
  void skipSpaces() { rest.remove_prefix(std::min(rest.find_first_not_of(" \t\n"), rest.size())); }

  bool consume(std::string_view token) {
    skipSpaces();
    if (!rest.starts_with(token))
      return false;
    rest.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!consume(token))
      fail("malformed header: expected '{}'", token);
  }

  template <typename ParseItem>
  void parseSequence(std::string_view open, std::string_view close, ParseItem parseItem) {
    expect(open);
    while (!consume(close)) {
      parseItem();
      if (!consume(","))
        return expect(close);
    }
  }

  std::string_view parseString() {
    std::string_view quote = consume("\"") ? "\"" : "'";
    if (quote == "'")
      expect(quote);
    std::string_view text = rest.substr(0, rest.find(quote));
    rest.remove_prefix(text.size());
    expect(quote);
    return text;
  }

  bool parseBool() {
    if (consume("True"))
      return true;
    expect("False");
    return false;
  }

  int64_t parseSize() {
    skipSpaces();
    int64_t size = 0;
    auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), size);
    if (error != std::errc())
      fail("malformed header: expected a size that fits 64 bits");
    rest.remove_prefix(end - rest.data());
    consume("L"); // Python 2 marks long integers.
    return size;
  }

  void parseElementType() {
    if (consume("["))
      fail("structured dtypes are not supported");
    std::string_view text = parseString();
    std::string_view code = text.substr(text.find_first_of("<>|=") == 0 ? 1 : 0);
    auto found = std::ranges::find(typeCodes, code, &TypeCode::second);
    if (found == typeCodes.end())
      fail("the dtype '{}' is not supported", text);
    header.dtype = found->first;
    header.bigEndian = text.starts_with('>');
  }

  std::string_view rest;
  Header header;
};

Header readHeader(BinaryReader &file) {
  if (file.remaining() < magic.size() || file.readBytes(magic.size()) != magic)
    fail("not a .npy file");
  uint64_t major = file.readUnsigned(1);
  uint64_t minor = file.readUnsigned(1);
  if (major < 1 || major > 3 || minor != 0)
    fail("version {}.{} of the .npy format is not supported", major, minor);
  std::string text = file.readBytes(file.readUnsigned(major == 1 ? 2 : 4));
  return HeaderParser(text).parse();
}

void swapBytes(const Tensor &dense) {
  int64_t width = byteSize(dense.dtype);
  char *end = dense.as<char>() + dense.numel() * width;
  for (char *element = dense.as<char>(); element != end; element += width)
    std::reverse(element, element + width);
}

Dims reversed(Dims dims) {
  std::ranges::reverse(dims);
  return dims;
}

std::string formatHeader(const Tensor &tensor) {
  auto found = std::ranges::find(typeCodes, tensor.dtype, &TypeCode::first);
  if (found == typeCodes.end())
    fail("a .npy file cannot hold {}; use a .safetensors file", toString(tensor.dtype));
  return fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                     byteSize(tensor.dtype) == 1 ? '|' : '<', found->second,
                     fmt::join(tensor.sizes, ", "), tensor.rank() == 1 ? "," : "");
}

} // namespace

Tensor readNpy(const std::filesystem::path &path) {
  return atEntryPoint(path.string(), [&] {
    BinaryReader file(path);
    Header header = readHeader(file);
    Tensor tensor =
        file.readTensor(header.dtype, header.columnMajor ? reversed(header.sizes) : header.sizes);
    if (header.bigEndian)
      swapBytes(tensor);
    if (header.columnMajor) {
      tensor.sizes = header.sizes;
      tensor.strides = reversed(tensor.strides);
    }
    return tensor.contiguous();
  });
}

void writeNpy(const std::filesystem::path &path, const Tensor &tensor) {
  atEntryPoint(path.string(), [&] {
    // Version 1.0 always serves: its two length bytes cover any header of maxRank sizes.
    constexpr std::string_view version("\1\0", 2);
    constexpr size_t lengthWidth = 2;
    std::string header = formatHeader(tensor);
    size_t used = magic.size() + version.size() + lengthWidth + header.size();
    header.append(dataAlignment - 1 - used % dataAlignment, ' ').push_back('\n');

    BinaryWriter file(path);
    file.writeBytes(magic);
    file.writeBytes(version);
    file.writeUnsigned(header.size(), lengthWidth);
    file.writeBytes(header);
    file.writeTensor(tensor);
    file.commit();
  });
}

} // namespace fusejit
