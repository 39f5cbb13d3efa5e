#include "Tensors.h"

#include "Fields.h"

#include <algorithm>
#include <charconv>
#include <fstream>

namespace fusejit::onnx {
namespace {

namespace fs = std::filesystem;

/// A few bytes of a file can ask for this much.
constexpr int64_t mostSparseBytes = int64_t{1} << 32;

struct ElementType {
  std::string_view name;
  std::optional<DType> dtype;
  /// For integers that are packed several to a byte, lowest bits first.
  int packedBits = 0;
};

/// In the order of TensorProto.DataType.
constexpr auto elementTypes = std::to_array<ElementType>({
    {"undefined"},
    {"float", DType::Float32},
    {"uint8", DType::UInt8},
    {"int8", DType::Int8},
    {"uint16", DType::UInt16},
    {"int16", DType::Int16},
    {"int32", DType::Int32},
    {"int64", DType::Int64},
    {"string"},
    {"bool", DType::Bool},
    {"float16", DType::Float16},
    {"double", DType::Float64},
    {"uint32", DType::UInt32},
    {"uint64", DType::UInt64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DType::BFloat16},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4", DType::UInt8, 4},
    {"int4", DType::Int8, 4},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2", DType::UInt8, 2},
    {"int2", DType::Int8, 2},
    {"float6e2m3"},
    {"float6e3m2"},
});

const ElementType *findType(int64_t number) {
  return number >= 0 && number < std::ssize(elementTypes) ? &elementTypes[number] : nullptr;
}

/// Where a TensorProto keeps its elements.
struct Encoding {
  std::string_view raw;
  /// What the fields for each type hold, laid out like `raw`.
  std::string typed;
  bool isExternal = false;
  std::map<std::string_view, std::string_view> external;
};

Encoding encodingOf(const TensorProto &proto, DType dtype) {
  enum : uint8_t { Floats = 4, Int32s = 5, Int64s = 7, Raw = 9, Doubles = 10, UInt64s = 11 };
  enum : uint8_t { ExternalData = 13, Location = 14, Key = 1, Value = 2 };
  int own = dtype == DType::Float32                            ? Floats
            : dtype == DType::Float64                          ? Doubles
            : dtype == DType::Int64                            ? Int64s
            : dtype == DType::UInt32 || dtype == DType::UInt64 ? UInt64s
                                                               : Int32s;
  Encoding encoding;
  Field::forEach(proto.message, [&](const Field &field) {
    if (field.number == Raw) {
      encoding.raw = field.bytes();
    } else if (field.number == Location) {
      encoding.isExternal = field.integer() == 1;
    } else if (field.number == ExternalData) {
      std::array<std::string_view, 2> entry;
      Field::forEach(field.bytes(), [&](const Field &part) {
        if (part.number == Key || part.number == Value)
          entry[part.number - Key] = part.bytes();
      });
      encoding.external[entry[0]] = entry[1];
    } else if (std::cmp_equal(field.number, own) && (own == Floats || own == Doubles)) {
      encoding.typed += field.fixedItems(byteSize(dtype));
    } else if (std::cmp_equal(field.number, own)) {
      field.forEachInteger([&](int64_t item) {
        item = dtype == DType::Bool ? item != 0 : item;
        encoding.typed.append(reinterpret_cast<const char *>(&item), byteSize(dtype));
      });
    }
  });
  return encoding;
}

Tensor unpack(const Tensor &packed, int bits, const Dims &sizes) {
  Tensor tensor = Tensor::empty(packed.dtype, sizes);
  int perByte = 8 / bits;
  for (int64_t i = 0, count = tensor.numel(); i < count; ++i) {
    auto top =
        static_cast<uint8_t>(packed.as<uint8_t>()[i / perByte] << (8 - bits - i % perByte * bits));
    tensor.as<uint8_t>()[i] =
        (isSigned(tensor.dtype) ? static_cast<int8_t>(top) : top) >> (8 - bits);
  }
  return tensor;
}

} // namespace

std::optional<DType> findDType(int64_t elementType) {
  const ElementType *type = findType(elementType);
  return type && type->packedBits == 0 ? type->dtype : std::nullopt;
}

DType dtypeOf(int64_t elementType) {
  if (auto dtype = findDType(elementType))
    return *dtype;
  const ElementType *type = findType(elementType);
  fail("the element type {} is not supported",
       type ? std::string(type->name) : fmt::format("number {}", elementType));
}

bool isWidened(int64_t elementType) {
  return findType(elementType) && findType(elementType)->packedBits > 0;
}

const Tensor &TensorLoader::load(const TensorProto &proto) {
  if (auto found = loaded.find(proto.message.data()); found != loaded.end())
    return found->second;
  Tensor tensor = withPlace(fmt::format("tensor '{}'", proto.name), [&] {
    return proto.sparse.empty() ? loadDense(proto) : loadSparse(proto);
  });
  return loaded[proto.message.data()] = std::move(tensor);
}

Tensor TensorLoader::loadDense(const TensorProto &proto) {
  int bits = isWidened(proto.elementType) ? findType(proto.elementType)->packedBits : 0;
  DType dtype = bits ? *findType(proto.elementType)->dtype : dtypeOf(proto.elementType);
  Dims sizes(proto.sizes);
  int64_t bytes = checkedByteSize(dtype, sizes);
  if (bits)
    bytes = bytes / (8 / bits) + (bytes % (8 / bits) != 0);
  Dims stored = bits ? Dims{bytes} : sizes;
  Encoding encoding = encodingOf(proto, dtype);
  Tensor tensor;
  if (encoding.isExternal) {
    tensor = readExternal(encoding.external, dtype, stored);
  } else {
    std::string_view data = encoding.raw.empty() ? encoding.typed : encoding.raw;
    if (std::ssize(data) != bytes)
      fail("{} needs {} bytes, but the file holds {}", describe(TensorView{nullptr, dtype, sizes}),
           bytes, data.size());
    tensor = Tensor::empty(dtype, stored);
    std::ranges::copy(data, tensor.as<char>());
  }
  if (dtype == DType::Bool)
    for (uint8_t &element : std::span(tensor.as<uint8_t>(), bytes))
      element = element != 0;
  return bits ? unpack(tensor, bits, sizes) : tensor;
}

Tensor TensorLoader::loadSparse(const TensorProto &proto) {
  Tensor values = loadDense(proto.sparse[0]);
  Tensor positions = loadDense(proto.sparse[1]);
  Dims sizes(proto.sizes);
  int64_t bytes = checkedByteSize(values.dtype, sizes);
  if (bytes > mostSparseBytes - sparseBytes)
    fail("the sparse tensors expand past the limit of {} bytes", mostSparseBytes);
  sparseBytes += bytes;
  Tensor tensor = Tensor::zeros(values.dtype, sizes);
  // Positions are row-major, or else rows of coordinates.
  Dims limits = positions.rank() == 1 ? Dims{tensor.numel()} : sizes;
  Dims expected = positions.rank() == 1 ? Dims{values.numel()}
                                        : Dims{values.numel(), static_cast<int64_t>(sizes.size())};
  if (positions.dtype != DType::Int64 || positions.sizes != expected || tensor.rank() == 0)
    fail("{} cannot place {} in {}", describe(positions), describe(values), describe(tensor));
  const int64_t *next = positions.as<int64_t>();
  for (int64_t i = 0; i < values.numel(); ++i) {
    int64_t position = 0;
    for (int64_t limit : limits) {
      if (*next < 0 || *next >= limit)
        fail("the index {} lies outside {}", *next, describe(tensor));
      position = position * limit + *next++;
    }
    tensor.set(position, values.at(i));
  }
  return tensor;
}

Tensor TensorLoader::readExternal(const std::map<std::string_view, std::string_view> &entries,
                                  DType dtype, const Dims &sizes) {
  auto number = [&](std::string_view key, uint64_t value) {
    if (auto found = entries.find(key); found != entries.end())
      if (std::string_view text = found->second; std::from_chars(text.begin(), text.end(), value) !=
                                                 std::from_chars_result{text.end(), std::errc()})
        fail("the {} '{}' is not a number of bytes", key, text);
    return value;
  };
  std::string_view location = entries.contains("location") ? entries.at("location") : "";
  return withPlace(fmt::format("external data '{}'", location), [&] {
    fs::path file = origin.locate(location);
    std::error_code error;
    uint64_t available = fs::file_size(file, error);
    if (error)
      fail("cannot read the file: {}", error.message());
    uint64_t bytes = checkedByteSize(dtype, sizes);
    uint64_t offset = number("offset", 0);
    if (number("length", bytes) != bytes)
      fail("the length is {} bytes, but the tensor needs {}", number("length", 0), bytes);
    if (offset > available || bytes > available - offset)
      fail("{} bytes at offset {} lie outside the file's {}", bytes, offset, available);
    if (externalFiles.insert(file).second)
      externalBytes.grant(maxYield * available);
    externalBytes.spend(bytes);
    Tensor tensor = Tensor::empty(dtype, sizes);
    std::ifstream stream(file, std::ios::binary);
    if (!stream.seekg(static_cast<std::streamoff>(offset))
             .read(tensor.as<char>(), static_cast<std::streamsize>(bytes)))
      fail("cannot read the file: {}", std::generic_category().message(errno));
    origin.record(tensor);
    return tensor;
  });
}

} // namespace fusejit::onnx
