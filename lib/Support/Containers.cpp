#include "fusejit/Support/Containers.h"

namespace fusejit {
namespace {

void collectTensors(const Datum &datum, std::vector<Tensor> &tensors) {
  if (const auto *tensor = datum.getIf<Tensor>())
    return tensors.push_back(*tensor);
  const std::vector<Datum> *items = datum.is<List>()    ? &datum.get<List>().items
                                    : datum.is<Tuple>() ? &datum.get<Tuple>().items
                                    : datum.is<Dict>()  ? &datum.get<Dict>().values
                                                        : nullptr;
  if (items)
    for (const Datum &item : *items)
      collectTensors(item, tensors);
}

} // namespace

Dict dictOfPairs(std::vector<Datum> items) {
  Dict dict;
  for (size_t index = 0; index < items.size(); ++index)
    (index % 2 == 0 ? dict.keys : dict.values).push_back(std::move(items[index]));
  return dict;
}

std::vector<Tensor> tensorsOf(const Datum &datum) {
  std::vector<Tensor> tensors;
  collectTensors(datum, tensors);
  return tensors;
}

} // namespace fusejit
