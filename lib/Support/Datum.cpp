#include "fusejit/Support/Datum.h"

#include <algorithm>

namespace fusejit {
namespace {

template <typename T>
bool same(const T &a, const T &b) {
  return a == b;
}
bool same(const std::vector<Datum> &a, const std::vector<Datum> &b) {
  return std::ranges::equal(a, b, identical);
}
bool same(None /*a*/, None /*b*/) { return true; }
bool same(double a, double b) { return Scalar::fromFloat(a) == Scalar::fromFloat(b); }
bool same(const List &a, const List &b) { return same(a.items, b.items); }
bool same(const Tuple &a, const Tuple &b) { return same(a.items, b.items); }
bool same(const Dict &a, const Dict &b) { return same(a.keys, b.keys) && same(a.values, b.values); }
bool same(const Tensor &a, const Tensor &b) {
  if (a.dtype != b.dtype || a.sizes != b.sizes)
    return false;
  // A constant that was printed without its values has no data.
  if (a.rank() == 0 && a.data && b.data)
    return a.at(0) == b.at(0);
  return a.data == b.data && a.strides == b.strides;
}

struct Describer {
  std::string operator()(None /*none*/) const { return "None"; }
  std::string operator()(bool /*value*/) const { return "bool"; }
  std::string operator()(int64_t /*value*/) const { return "int"; }
  std::string operator()(double /*value*/) const { return "float"; }
  std::string operator()(const std::string & /*text*/) const { return "str"; }
  std::string operator()(const Tensor &tensor) const {
    return describe(static_cast<const TensorView &>(tensor));
  }
  std::string operator()(const List & /*list*/) const { return "list"; }
  std::string operator()(const Tuple & /*tuple*/) const { return "tuple"; }
  std::string operator()(const Dict & /*dict*/) const { return "dict"; }
};

} // namespace

bool identical(const Datum &a, const Datum &b) {
  return std::visit([&]<typename T>(const T &held) { return b.is<T>() && same(held, b.get<T>()); },
                    a);
}

std::string describe(const Datum &datum) { return std::visit(Describer(), datum); }

} // namespace fusejit
