#include "Boundary.h"

#include "fusejit/Support/Check.h"
#include "fusejit/Support/DLPack.h"

using namespace fusejit;
using namespace fusejit::capi;

namespace {

template <fusejit_kind Kind>
using Held = std::variant_alternative_t<Kind, Datum::variant>;
static_assert(
    std::is_same_v<
        std::variant<Held<FUSEJIT_NONE>, Held<FUSEJIT_BOOL>, Held<FUSEJIT_INT>, Held<FUSEJIT_FLOAT>,
                     Held<FUSEJIT_STRING>, Held<FUSEJIT_TENSOR>, Held<FUSEJIT_LIST>,
                     Held<FUSEJIT_TUPLE>, Held<FUSEJIT_DICT>>,
        std::variant<None, bool, int64_t, double, std::string, Tensor, List, Tuple, Dict>>,
    "a kind is the index of its alternative");

template <typename T>
const T &expect(const fusejit_value *value, const char *expected) {
  if (const T *held = unwrap(value).getIf<T>())
    return *held;
  throw InvalidArgument(fmt::format("the value is {}, not {}", describe(unwrap(value)), expected));
}

const std::vector<Datum> &itemsOf(const fusejit_value *value) {
  const Datum &datum = unwrap(value);
  return datum.is<List>()    ? datum.get<List>().items
         : datum.is<Tuple>() ? datum.get<Tuple>().items
                             : expect<Dict>(value, "a list, a tuple or a dict").values;
}

const fusejit_value *lendAt(const std::vector<Datum> &items, size_t index) {
  if (index >= items.size())
    throw InvalidArgument(fmt::format("the index {} is past the {} items", index, items.size()));
  return lend(items[index]);
}

} // namespace

fusejit_status fusejit_make_none(fusejit_value **result) {
  return handOver(__func__, result, [] { return None(); });
}

fusejit_status fusejit_make_bool(bool flag, fusejit_value **result) {
  return handOver(__func__, result, [&] { return flag; });
}

fusejit_status fusejit_make_int(int64_t number, fusejit_value **result) {
  return handOver(__func__, result, [&] { return number; });
}

fusejit_status fusejit_make_float(double number, fusejit_value **result) {
  return handOver(__func__, result, [&] { return number; });
}

fusejit_status fusejit_make_string(const char *text, size_t size, fusejit_value **result) {
  return handOver(__func__, result, [&] {
    std::span bytes = arrayOf(text, size, "text");
    return std::string(bytes.begin(), bytes.end());
  });
}

fusejit_status fusejit_make_tensor(DLDataType dtype, const int64_t *shape, int rank,
                                   fusejit_value **result) {
  return handOver(__func__, result,
                  [&] { return Tensor::empty(dtypeOf(dtype), sizesOf(shape, rank)); });
}

fusejit_status fusejit_borrow_tensor(const DLTensor *tensor, bool readOnly,
                                     fusejit_value **result) {
  return handOver(__func__, result, [&] {
    Tensor borrowed;
    viewInto(*notNull(tensor, "tensor"), borrowed);
    borrowed.readOnly = readOnly;
    return borrowed;
  });
}

fusejit_status fusejit_from_dlpack(DLManagedTensor *tensor, fusejit_value **result) {
  auto release = [](DLManagedTensor *managed) {
    if (managed->deleter)
      managed->deleter(managed);
  };
  std::unique_ptr<DLManagedTensor, decltype(release)> owned(tensor);
  return handOver(__func__, result, [&] {
    Tensor taken;
    viewInto(notNull(tensor, "tensor")->dl_tensor, taken);
    taken.owner = std::move(owned);
    return taken;
  });
}

fusejit_status fusejit_make_list(const fusejit_value *const *items, size_t count,
                                 fusejit_value **result) {
  return handOver(__func__, result, [&] { return List{unwrapAll(items, count, "items")}; });
}

fusejit_status fusejit_make_tuple(const fusejit_value *const *items, size_t count,
                                  fusejit_value **result) {
  return handOver(__func__, result, [&] { return Tuple{unwrapAll(items, count, "items")}; });
}

fusejit_status fusejit_make_dict(const fusejit_value *const *keys,
                                 const fusejit_value *const *items, size_t count,
                                 fusejit_value **result) {
  return handOver(__func__, result, [&] {
    return Dict{unwrapAll(keys, count, "keys"), unwrapAll(items, count, "items")};
  });
}

fusejit_status fusejit_copy_value(const fusejit_value *value, fusejit_value **result) {
  return handOver(__func__, result, [&] { return unwrap(value); });
}

void fusejit_free_value(fusejit_value *value) { delete reinterpret_cast<Datum *>(value); }

fusejit_status fusejit_get_kind(const fusejit_value *value, fusejit_kind *result) {
  return give(__func__, result, [&] { return static_cast<fusejit_kind>(unwrap(value).index()); });
}

fusejit_status fusejit_get_bool(const fusejit_value *value, bool *result) {
  return give(__func__, result, [&] { return expect<bool>(value, "a bool"); });
}

fusejit_status fusejit_get_int(const fusejit_value *value, int64_t *result) {
  return give(__func__, result, [&] { return expect<int64_t>(value, "an int"); });
}

fusejit_status fusejit_get_float(const fusejit_value *value, double *result) {
  return give(__func__, result, [&] { return expect<double>(value, "a float"); });
}

fusejit_status fusejit_get_string(const fusejit_value *value, const char **result, size_t *size) {
  return give(__func__, result, [&] {
    const auto &text = expect<std::string>(value, "a string");
    if (size)
      *size = text.size();
    return text.c_str();
  });
}

fusejit_status fusejit_get_tensor(const fusejit_value *value, DLTensor *result) {
  return give(__func__, result, [&] { return toDLPack(expect<Tensor>(value, "a tensor")); });
}

fusejit_status fusejit_get_count(const fusejit_value *value, size_t *result) {
  return give(__func__, result, [&] { return itemsOf(value).size(); });
}

fusejit_status fusejit_get_item(const fusejit_value *value, size_t index,
                                const fusejit_value **result) {
  return give(__func__, result, [&] { return lendAt(itemsOf(value), index); });
}

fusejit_status fusejit_get_key(const fusejit_value *value, size_t index,
                               const fusejit_value **result) {
  return give(__func__, result, [&] { return lendAt(expect<Dict>(value, "a dict").keys, index); });
}

fusejit_status fusejit_find_item(const fusejit_value *value, const char *key,
                                 const fusejit_value **result) {
  return give(__func__, result, [&] {
    const auto &dict = expect<Dict>(value, "a dict");
    Datum wanted = std::string(notNull(key, "key"));
    for (size_t i = 0; i < dict.keys.size(); ++i)
      if (identical(dict.keys[i], wanted))
        return lend(dict.values[i]);
    throw InvalidArgument(fmt::format("the dict has no key '{}'", key));
  });
}

fusejit_status fusejit_to_dlpack(const fusejit_value *value, DLManagedTensor **result) {
  struct Shared {
    Tensor tensor;
    DLManagedTensor managed{toDLPack(tensor), this, [](DLManagedTensor *self) {
                              delete static_cast<Shared *>(self->manager_ctx);
                            }};
  };
  return give(__func__, result,
              [&] { return &(new Shared{expect<Tensor>(value, "a tensor")})->managed; });
}
