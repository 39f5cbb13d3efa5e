#pragma once

#include "../Archive.h"
#include "Pickle.h"
#include "fusejit/IR/Program.h"

namespace fusejit::torchscript {

/// The dtype and sizes of a pickled tensor, without its storage.
Type tensorTypeOf(const PickleValue &tensor);

/// Turns the values of one pickle into data, and reads each storage that they use once.
class DataLoader {
public:
  /// The pickle's storages are the records in `folder`.
  DataLoader(const Archive &archive, std::string folder)
      : archive(archive), folder(std::move(folder)) {}

  /// Nothing if the value is or holds an object.
  std::optional<Datum> load(const PickleValue &value);
  /// Counts memory towards the limit on what the pickle expands to.
  void spend(size_t bytes);

private:
  std::optional<Datum> loadContainer(const PickleValue &container);
  Tensor loadTensor(const PickleValue &record);
  const Tensor &loadStorage(const PickleValue &record);

  const Archive &archive;
  std::string folder;
  std::map<std::string, Tensor> storages;
  size_t depth = 0;
  size_t bytesSpent = 0;
};

} // namespace fusejit::torchscript
