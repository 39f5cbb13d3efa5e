// The input is an ONNX file. It has no folder, so external data is decoded but never opened.

#include "Harness.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include <vector>

using namespace fusejit::fuzz;

namespace {

/// The encoded fields of a message, or none if it is not one.
std::vector<std::string> splitFields(std::string_view message) {
  std::vector<std::string> fields;
  try {
    protozero::pbf_reader reader(message.data(), message.size());
    for (size_t begin = 0; reader.next(); begin = message.size() - reader.length()) {
      reader.skip();
      fields.emplace_back(message.substr(begin, message.size() - reader.length() - begin));
    }
  } catch (const protozero::exception &) {
    fields.clear();
  }
  return fields;
}

std::string mutateMessage(std::string_view message, Random &random);

std::string mutateField(const std::string &field, Random &random) {
  constexpr int64_t oddIntegers[] = {0,  1,         2,         -1,        -2,
                                     13, 1LL << 31, 1LL << 62, INT64_MAX, INT64_MIN};
  protozero::pbf_reader reader(field);
  reader.next();
  std::string result;
  protozero::pbf_writer writer(result);
  uint32_t number = reader.tag();
  if (reader.wire_type() == protozero::pbf_wire_type::length_delimited)
    writer.add_bytes(number, mutateMessage(reader.get_bytes(), random));
  else if (reader.wire_type() == protozero::pbf_wire_type::varint)
    writer.add_int64(number, random() % 2 ? oddIntegers[random() % std::size(oddIntegers)]
                                          : static_cast<int64_t>(random() % 32));
  else
    return mutateBytes(field);
  return result;
}

/// Changes one field at any depth, and keeps the lengths around it right.
std::string mutateMessage(std::string_view message, Random &random) {
  std::vector<std::string> fields = splitFields(message);
  if (fields.empty())
    return mutateBytes(std::string(message));
  std::string &first = fields[random() % fields.size()];
  std::string &second = fields[random() % fields.size()];
  // Longer fields hold more to change.
  std::string &field = first.size() > second.size() || random() % 4 == 0 ? first : second;
  switch (random() % 24) {
  case 0:
    first.clear();
    break;
  case 1:
    first += second;
    break;
  case 2:
    std::swap(first, second);
    break;
  default:
    field = mutateField(field, random);
  }
  std::string result;
  for (const std::string &each : fields)
    result += each;
  return result;
}

} // namespace

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  importAndPrint({{data, size}});
  return 0;
}

size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t maxSize, unsigned seed) {
  return mutateWith(mutateMessage, data, size, maxSize, seed);
}
