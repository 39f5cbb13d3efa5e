#pragma once

#include <nlohmann/json.hpp>

#include <string>

namespace fusejit {

/// An Error if the JSON in `text` nests too deeply. The parser takes any depth, but copying,
/// comparing and printing its result recurse.
void checkJsonNesting(std::string_view text);

/// JSON from a file, which may be larger than the memory that is left.
class JsonDocument {
public:
  /// Bad syntax is one of the library's exceptions.
  explicit JsonDocument(std::string text);
  JsonDocument(const JsonDocument &) = delete;
  /// The library's own destructor allocates, and so ends a process that is out of memory.
  ~JsonDocument();

  nlohmann::json root;

private:
  JsonDocument() = default;
};

} // namespace fusejit
