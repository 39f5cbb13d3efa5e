#pragma once

#include "fusejit/IR/Program.h"

#include <unordered_map>

namespace fusejit {

/// Numbers a function's named dimensions in the order that its file first mentions them.
class DimensionNames {
public:
  /// The symbol of that name, which is added if it is new.
  Variable symbolFor(const std::string &name) {
    auto [entry, isNew] = numbers.try_emplace(name, static_cast<int>(dimensions.size()));
    if (isNew)
      dimensions.push_back({name});
    return {Variable::Kind::Size, entry->second};
  }

  std::vector<Dimension> dimensions;

private:
  std::unordered_map<std::string, int> numbers;
};

} // namespace fusejit
