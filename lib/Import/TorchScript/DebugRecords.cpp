// A record is (offset, ((text, file, first line), start, end), tag), where `text` is the original
// function and `start` a position in it. Since PyTorch 1.12 the records follow a table of strings:
// `file` is a position in that table, and `text` a list of them, one for each line.

#include "DebugRecords.h"

#include "Pickle.h"
#include "fusejit/Support/Check.h"

#include <algorithm>
#include <span>

namespace fusejit::torchscript {
namespace {

using Kind = PickleValue::Kind;

/// Records share their texts, so a short pickle can ask for any amount of work.
constexpr size_t maxWork = size_t{64} << 20;

class PlaceReader {
public:
  /// `table` is null for the older format.
  explicit PlaceReader(const PickleValue *table) : table(table) {}

  std::string read(const PickleValue &range) {
    const PickleValue &source = range.item(0, Kind::Tuple);
    uint64_t line = source.item(2, Kind::Int).integer;
    const std::string &file = textOf(*source.items[1]);
    if (file.empty())
      return "";
    spend(file.size());
    size_t unread = range.item(1, Kind::Int).integer;
    for (const PickleValue *piece :
         table ? std::span(source.items[0]->items) : std::span(source.items).first(1)) {
      if (unread == 0)
        break;
      std::string_view before = std::string_view(textOf(*piece)).substr(0, unread);
      spend(table ? 1 : before.size());
      line += table ? before.ends_with('\n') : std::ranges::count(before, '\n');
      unread -= before.size();
    }
    return fmt::format("{}:{}", file, line);
  }

private:
  const std::string &textOf(const PickleValue &value) const {
    return table ? table->item(value.as(Kind::Int).integer, Kind::String).text : value.text;
  }

  void spend(size_t amount) {
    work += amount;
    if (work > maxWork)
      fail("the debug records are too long");
  }

  const PickleValue *table;
  size_t work = 0;
};

std::map<size_t, std::string> readPlaces(const PickleValue &root) {
  bool hasTable = !root.items.empty() && root.items.front()->kind == Kind::String;
  PlaceReader reader(hasTable ? &root.item(1, Kind::Tuple) : nullptr);
  std::map<size_t, std::string> places;
  for (const PickleValue *record : (hasTable ? root.item(2, Kind::Tuple) : root).items)
    places[record->item(0, Kind::Int).integer] = reader.read(record->item(1, Kind::Tuple));
  return places;
}

} // namespace

DebugRecords::DebugRecords(const Archive &archive, const std::string &path) {
  try {
    if (std::string name = path + ".debug_pkl"; archive.has(name))
      places = readPlaces(Pickle(archive.read(name)).root());
  } catch (const Error &) {
    // The model runs as well without them.
    places.clear();
  }
}

std::string_view DebugRecords::placeAt(size_t offset) const {
  auto next = places.upper_bound(offset);
  return next == places.begin() ? std::string_view() : std::prev(next)->second;
}

} // namespace fusejit::torchscript
