#include "fusejit/Support/JsonDocument.h"

#include "fusejit/Support/Check.h"

#include <sstream>

namespace fusejit {
namespace {

using Json = nlohmann::json;

void dismantle(Json &json) {
  if (!json.is_structured())
    return;
  for (Json &item : json)
    dismantle(item);
  json.clear();
}

} // namespace

void checkJsonNesting(std::string_view text) {
  // torch.export takes eight levels for each nested graph.
  constexpr int64_t maxDepth = 1000;
  int64_t depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at)
        at += text[at] == '\\';
    } else if (text[at] == ']' || text[at] == '}') {
      --depth;
    } else if ((text[at] == '[' || text[at] == '{') && ++depth > maxDepth) {
      fail("the JSON's nesting is deeper than the limit of {} levels", maxDepth);
    }
  }
}

// Delegating makes the destructor run if this fails. Unlike parse(), >> builds its result in place.
JsonDocument::JsonDocument(std::string text) : JsonDocument() {
  checkJsonNesting(text);
  std::istringstream stream(std::move(text));
  stream >> root;
  if (char next = 0; stream >> next)
    fail("more text follows the JSON");
}

JsonDocument::~JsonDocument() { dismantle(root); }

} // namespace fusejit
