#include "Results.h"

#include "Checked.h"

namespace nb = nanobind;

namespace fusejit::python {
namespace {

struct Converter {
  TensorWrapper wrap;

  nb::object convert(Datum &datum) const { return std::visit(*this, datum); }

  nb::object operator()(None /*none*/) const { return nb::none(); }
  nb::object operator()(bool value) const { return nb::bool_(value); }
  nb::object operator()(int64_t value) const { return nb::int_(value); }
  nb::object operator()(double value) const { return nb::float_(value); }
  nb::object operator()(const std::string &text) const { return toPython(text); }
  nb::object operator()(Tensor &tensor) const { return wrap(std::move(tensor)); }

  nb::object operator()(List &list) const {
    nb::list result;
    for (Datum &item : list.items)
      result.append(convert(item));
    return result;
  }

  nb::object operator()(Tuple &tuple) const {
    nb::object result = checked(PyTuple_New(std::ssize(tuple.items)));
    for (size_t index = 0; index < tuple.items.size(); ++index)
      PyTuple_SET_ITEM(result.ptr(), index, convert(tuple.items[index]).release().ptr());
    return result;
  }

  nb::object operator()(Dict &dict) const {
    nb::dict result;
    for (size_t index = 0; index < dict.keys.size(); ++index)
      result[convert(dict.keys[index])] = convert(dict.values[index]);
    return result;
  }
};

} // namespace

nb::object toPython(Datum &&datum, TensorWrapper wrap) { return Converter{wrap}.convert(datum); }

nb::object toPython(std::string_view text) {
  return checked(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace"));
}

} // namespace fusejit::python
