#include "DataLoader.h"

#include "../Storage.h"
#include "fusejit/IR/Nesting.h"
#include "fusejit/Support/Containers.h"

namespace fusejit::torchscript {
namespace {

using Kind = PickleValue::Kind;

DType dtypeOf(const PickleValue &storage) {
  std::string_view name = storage.item(1, Kind::Global).text;
  constexpr std::string_view prefix = "torch.";
  constexpr std::string_view suffix = "Storage";
  if (name.starts_with(prefix) && name.ends_with(suffix))
    name = name.substr(prefix.size(), name.size() - prefix.size() - suffix.size());
  if (std::optional<DType> dtype = parseScalarTypeName(name))
    return *dtype;
  fail("tensors of dtype {} are not supported", name);
}

Dims dimsOf(const PickleValue &tuple) {
  Dims dims;
  for (const PickleValue *item : tuple.items) {
    if (item->as(Kind::Int).integer < 0)
      fail("a tensor has a negative size or stride");
    dims.append(item->integer);
  }
  return dims;
}

} // namespace

Type tensorTypeOf(const PickleValue &tensor) {
  Dims sizes = dimsOf(tensor.item(2, Kind::Tuple));
  return Type::tensor(dtypeOf(tensor.item(0, Kind::Storage)), {sizes.begin(), sizes.end()});
}

std::optional<Datum> DataLoader::load(const PickleValue &value) {
  budget.spend(sizeof(Datum) + value.text.size());
  switch (value.kind) {
  case Kind::None:
    return Datum();
  case Kind::Bool:
    return value.integer != 0;
  case Kind::Int:
    return value.integer;
  case Kind::Float:
    return value.real;
  case Kind::String:
    return value.text;
  case Kind::List:
  case Kind::Tuple:
  case Kind::Dict:
    return loadContainer(value);
  case Kind::Object:
    return std::nullopt;
  default:
    return loadTensor(value.as(Kind::Tensor));
  }
}

std::optional<Datum> DataLoader::loadContainer(const PickleValue &container) {
  NestingGuard guard(depth);
  std::vector<Datum> items;
  for (const PickleValue *item : container.items) {
    std::optional<Datum> datum = load(*item);
    if (!datum)
      return std::nullopt;
    items.push_back(*std::move(datum));
  }
  if (container.kind == Kind::List)
    return List{std::move(items)};
  if (container.kind == Kind::Tuple)
    return Tuple{std::move(items)};
  return dictOfPairs(std::move(items));
}

Tensor DataLoader::loadTensor(const PickleValue &record) {
  constexpr size_t flagsIndex = 6;
  if (record.items.size() > flagsIndex && !record.item(flagsIndex, Kind::Dict).items.empty())
    fail("tensors with a lazy negation or conjugation are not supported");
  return viewStorage(loadStorage(record.item(0, Kind::Storage)), record.item(1, Kind::Int).integer,
                     dimsOf(record.item(2, Kind::Tuple)), dimsOf(record.item(3, Kind::Tuple)));
}

const Tensor &DataLoader::loadStorage(const PickleValue &record) {
  DType dtype = dtypeOf(record);
  std::string name = folder + '/' + record.item(2, Kind::String).text;
  budget.spend(name.size());
  if (auto found = storages.find(name); found != storages.end()) {
    if (found->second.dtype != dtype)
      fail("the storage '{}' has two dtypes", name);
    return found->second;
  }

  uint64_t bytes = archive.sizeOf(name);
  int64_t length = record.item(4, Kind::Int).integer;
  if (length < 0 || bytes % byteSize(dtype) != 0 ||
      bytes / byteSize(dtype) != static_cast<uint64_t>(length))
    fail("the storage '{}' has {} bytes, but should hold {} elements of {}", name, bytes, length,
         toString(dtype));
  return storages[name] = readStorage(archive, name, dtype);
}

} // namespace fusejit::torchscript
