#pragma once

#include "fusejit/Support/Check.h"

#include <protozero/pbf_reader.hpp>

#include <bit>

namespace fusejit::onnx {

/// One field of a protobuf message. Reading it as another kind than it has is an Error.
class Field {
public:
  /// Calls `visit` with each field of `message`.
  template <typename Visit>
  static void forEach(std::string_view message, Visit visit) {
    try {
      for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();)
        visit(Field(reader));
    } catch (const protozero::exception &error) {
      fail("the ONNX file is damaged or cut short ({})", error.what());
    }
  }

  std::string_view bytes() const { return expect(Wire::length_delimited).view; }
  int64_t integer() const { return static_cast<int64_t>(expect(Wire::varint).bits); }
  float real() const {
    return std::bit_cast<float>(static_cast<uint32_t>(expect(Wire::fixed32).bits));
  }

  /// Calls `visit` with each item of a repeated field of integers, packed or not.
  template <typename Visit>
  void forEachInteger(Visit visit) const {
    if (wire != Wire::length_delimited)
      return visit(integer());
    for (const char *next = view.begin(); next != view.end();)
      visit(static_cast<int64_t>(protozero::decode_varint(&next, view.end())));
  }

  /// The little-endian items of a repeated field of `width` bytes each, packed or not.
  std::string_view fixedItems(size_t width) const {
    if (wire == Wire::length_delimited && view.size() % width == 0)
      return view;
    return {
        reinterpret_cast<const char *>(&expect(width == 4 ? Wire::fixed32 : Wire::fixed64).bits),
        width};
  }

  uint32_t number;

private:
  using Wire = protozero::pbf_wire_type;

  explicit Field(protozero::pbf_reader &reader) : number(reader.tag()), wire(reader.wire_type()) {
    if (wire == Wire::length_delimited) {
      protozero::data_view data = reader.get_view();
      view = {data.data(), data.size()};
    } else {
      bits = wire == Wire::varint    ? reader.get_uint64()
             : wire == Wire::fixed32 ? reader.get_fixed32()
                                     : reader.get_fixed64();
    }
  }

  const Field &expect(Wire expected) const {
    if (wire != expected)
      fail("the ONNX file is damaged (field {} has the wrong encoding)", number);
    return *this;
  }

  Wire wire;
  uint64_t bits = 0;
  std::string_view view;
};

} // namespace fusejit::onnx
