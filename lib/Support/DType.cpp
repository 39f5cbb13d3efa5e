#include "fusejit/Support/DType.h"

#include <algorithm>
#include <array>

namespace fusejit {
namespace {

struct Spelling {
  DType dtype;
  std::string_view name;
  std::string_view scalarTypeName;
  int64_t scalarTypeCode;
};

/// In the order of the enumerators.
constexpr std::array<Spelling, 13> spellings{{
    {DType::Bool, "bool", "Bool", 11},
    {DType::UInt8, "uint8", "Byte", 0},
    {DType::UInt16, "uint16", "UInt16", 27},
    {DType::UInt32, "uint32", "UInt32", 28},
    {DType::UInt64, "uint64", "UInt64", 29},
    {DType::Int8, "int8", "Char", 1},
    {DType::Int16, "int16", "Short", 2},
    {DType::Int32, "int32", "Int", 3},
    {DType::Int64, "int64", "Long", 4},
    {DType::Float16, "float16", "Half", 5},
    {DType::BFloat16, "bfloat16", "BFloat16", 15},
    {DType::Float32, "float32", "Float", 6},
    {DType::Float64, "float64", "Double", 7},
}};

const Spelling &spellingOf(DType dtype) { return spellings[static_cast<size_t>(dtype)]; }

template <typename Key>
std::optional<DType> findBy(Key Spelling::*field, Key key) {
  auto found = std::ranges::find(spellings, key, field);
  return found == spellings.end() ? std::nullopt : std::optional(found->dtype);
}

} // namespace

std::string_view toString(DType dtype) { return spellingOf(dtype).name; }
std::optional<DType> parseDType(std::string_view name) { return findBy(&Spelling::name, name); }

std::string_view scalarTypeName(DType dtype) { return spellingOf(dtype).scalarTypeName; }
std::optional<DType> parseScalarTypeName(std::string_view name) {
  return findBy(&Spelling::scalarTypeName, name);
}

int64_t scalarTypeCode(DType dtype) { return spellingOf(dtype).scalarTypeCode; }
std::optional<DType> fromScalarTypeCode(int64_t code) {
  return findBy(&Spelling::scalarTypeCode, code);
}

} // namespace fusejit
