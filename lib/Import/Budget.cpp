#include "Budget.h"

#include "fusejit/Support/Check.h"

namespace fusejit {
namespace {

template <typename Item>
size_t heapBytesOfAll(const std::vector<Item> &items) {
  size_t bytes = items.size() * sizeof(Item);
  for (const Item &item : items)
    bytes += heapBytes(item);
  return bytes;
}

} // namespace

void Budget::spend(uint64_t bytes) {
  if (bytes > limit - spent)
    fail("{} expands to more than the limit of {} bytes", subject, limit);
  spent += bytes;
}

size_t heapBytes(const Datum &datum) {
  if (const auto *text = datum.getIf<std::string>())
    return text->size();
  if (const auto *list = datum.getIf<List>())
    return heapBytesOfAll(list->items);
  if (const auto *tuple = datum.getIf<Tuple>())
    return heapBytesOfAll(tuple->items);
  const auto *dict = datum.getIf<Dict>();
  return dict ? heapBytesOfAll(dict->keys) + heapBytesOfAll(dict->values) : 0;
}

size_t heapBytes(const Type &type) { return type.name.size() + heapBytesOfAll(type.elements); }

} // namespace fusejit
