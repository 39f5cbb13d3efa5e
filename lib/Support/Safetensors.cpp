// A safetensors file is the length of the header, a JSON header that gives each tensor's dtype,
// shape and byte range, and the elements, with no gap or overlap.

#include "fusejit/Support/BinaryFile.h"
#include "fusejit/Support/JsonDocument.h"
#include "fusejit/Support/OutOfMemory.h"
#include "fusejit/Support/TensorFile.h"

#include <algorithm>

namespace fusejit {
namespace {

using Json = nlohmann::json;

constexpr size_t lengthWidth = 8;
constexpr size_t dataAlignment = 8;
/// As in the format's own reader.
constexpr uint64_t maxHeaderBytes = 100'000'000;
constexpr std::string_view metadataKey = "__metadata__";

using TypeName = std::pair<DType, std::string_view>;
constexpr std::array<TypeName, 13> typeNames{{
    {DType::Bool, "BOOL"},
    {DType::UInt8, "U8"},
    {DType::UInt16, "U16"},
    {DType::UInt32, "U32"},
    {DType::UInt64, "U64"},
    {DType::Int8, "I8"},
    {DType::Int16, "I16"},
    {DType::Int32, "I32"},
    {DType::Int64, "I64"},
    {DType::Float16, "F16"},
    {DType::BFloat16, "BF16"},
    {DType::Float32, "F32"},
    {DType::Float64, "F64"},
}};

struct Entry {
  std::string name;
  DType dtype;
  Dims sizes;
  int64_t begin;
  int64_t end;
};

std::string placeOf(const std::string &name) { return fmt::format("tensor '{}'", name); }

Dims parseCounts(const Json &fields, const char *key) {
  const Json &values = fields.at(key);
  auto isCount = [](const Json &value) {
    return value.is_number_unsigned() && std::in_range<int64_t>(value.get<uint64_t>());
  };
  if (!values.is_array() || !std::all_of(values.begin(), values.end(), isCount))
    fail("'{}' is not a list of non-negative 64-bit integers", key);
  return Dims(values.get<std::vector<int64_t>>());
}

Entry parseEntry(const std::string &name, const Json &fields) {
  auto typeName = fields.at("dtype").get<std::string>();
  auto found = std::ranges::find(typeNames, typeName, &TypeName::second);
  if (found == typeNames.end())
    fail("the dtype '{}' is not supported", typeName);
  Dims sizes = parseCounts(fields, "shape");
  Dims offsets = parseCounts(fields, "data_offsets");
  int64_t bytes = checkedByteSize(found->first, sizes);
  if (offsets.size() != 2 || offsets[1] - offsets[0] != bytes)
    fail("'data_offsets' does not span the {} bytes that its dtype and shape take", bytes);
  return {name, found->first, sizes, offsets[0], offsets[1]};
}

/// Returns the entries in the order of their data.
std::vector<Entry> readHeader(BinaryReader &file) {
  // The format has no magic string, but its header opens with a brace.
  uint64_t length = file.remaining() > lengthWidth ? file.readUnsigned(lengthWidth) : 0;
  if (length == 0 || file.readBytes(1) != "{")
    fail("not a safetensors file");
  if (length > maxHeaderBytes && length <= file.remaining())
    fail("the header has {} bytes; the limit is {}", length, maxHeaderBytes);
  std::vector<Entry> entries;
  try {
    JsonDocument header('{' + file.readBytes(length - 1));
    for (const auto &item : header.root.items())
      if (item.key() != metadataKey)
        entries.push_back(
            withPlace(placeOf(item.key()), [&] { return parseEntry(item.key(), item.value()); }));
  } catch (const Json::exception &error) {
    fail("malformed header: {}", error.what());
  }
  std::ranges::stable_sort(entries, {},
                           [](const Entry &entry) { return std::pair(entry.begin, entry.end); });
  return entries;
}

std::string formatHeader(std::span<const NamedTensor> tensors) {
  Json header = Json::object();
  int64_t offset = 0;
  for (const auto &[name, tensor] : tensors) {
    if (name == metadataKey || header.contains(name))
      fail("the tensor name '{}' is taken", name);
    int64_t begin = std::exchange(offset, offset + checkedByteSize(tensor.dtype, tensor.sizes));
    header[name] = {{"dtype", std::ranges::find(typeNames, tensor.dtype, &TypeName::first)->second},
                    {"shape", std::vector(tensor.sizes.begin(), tensor.sizes.end())},
                    {"data_offsets", {begin, offset}}};
  }
  try {
    std::string text = header.dump();
    return text.append(-text.size() % dataAlignment, ' ');
  } catch (const Json::type_error &) {
    fail("a tensor's name is not UTF-8");
  }
}

} // namespace

std::vector<NamedTensor> readSafetensors(const std::filesystem::path &path) {
  return atEntryPoint(path.string(), [&] {
    BinaryReader file(path);
    std::vector<NamedTensor> tensors;
    int64_t offset = 0;
    for (const Entry &entry : readHeader(file)) {
      withPlace(placeOf(entry.name), [&] {
        if (entry.begin != offset)
          fail("its data begins at {}, but what precedes it ends at {}", entry.begin, offset);
        tensors.emplace_back(entry.name, file.readTensor(entry.dtype, entry.sizes));
      });
      offset = entry.end;
    }
    if (file.remaining() != 0)
      fail("{} bytes after the last tensor belong to none", file.remaining());
    return tensors;
  });
}

void writeSafetensors(const std::filesystem::path &path, std::span<const NamedTensor> tensors) {
  atEntryPoint(path.string(), [&] {
    std::vector<NamedTensor> widestFirst(tensors.begin(), tensors.end());
    std::ranges::stable_sort(widestFirst, std::greater(),
                             [](const NamedTensor &named) { return byteSize(named.second.dtype); });
    std::string header = formatHeader(widestFirst);

    BinaryWriter file(path);
    file.writeUnsigned(header.size(), lengthWidth);
    file.writeBytes(header);
    for (const auto &[name, tensor] : widestFirst)
      file.writeTensor(tensor);
    file.commit();
  });
}

} // namespace fusejit
