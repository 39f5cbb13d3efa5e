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

  /// A pickle shares values and a Datum copies them, so a short pickle can expand exponentially.
  /// Storages do not count.
  Budget budget{"the pickle", uint64_t{512} << 20};

private:
  std::optional<Datum> loadContainer(const PickleValue &container);
  Tensor loadTensor(const PickleValue &record);
  const Tensor &loadStorage(const PickleValue &record);

  const Archive &archive;
  std::string folder;
  std::map<std::string, Tensor> storages;
  size_t depth = 0;
};

} // namespace fusejit::torchscript
