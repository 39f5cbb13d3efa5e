#include "Arguments.h"

#include "Checked.h"
#include "NumPy.h"
#include "Torch.h"
#include "fusejit/Support/Check.h"

namespace nb = nanobind;

namespace fusejit::python {
namespace {

constexpr int maxDepth = 64;

const Parameter *findParameter(const Module &module, size_t position) {
  const std::vector<Parameter> &parameters = module.parameters();
  return position < parameters.size() ? &parameters[position] : nullptr;
}

bool takesTensor(const Parameter *parameter) {
  return parameter && (parameter->type == "Tensor" || parameter->type == "Tensor?");
}

int64_t toInteger(nb::handle object) {
  int overflow = 0;
  int64_t value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (overflow)
    fail("the integer does not fit 64 bits");
  return value;
}

std::string toText(nb::handle object) {
  Py_ssize_t size = 0;
  const char *text = PyUnicode_AsUTF8AndSize(object.ptr(), &size);
  if (!text) {
    PyErr_Clear();
    fail("the string is not valid Unicode");
  }
  return {text, static_cast<size_t>(size)};
}

Datum toNumber(Scalar value) {
  if (value.dtype() == DType::Bool)
    return value.toInt() != 0;
  return isFloat(value.dtype()) ? Datum(value.toFloat()) : Datum(value.toInt());
}

} // namespace

Arguments::Arguments(const Module &module, nb::handle tuple)
    : converted(PyTuple_GET_SIZE(tuple.ptr())) {
  for (size_t position = 0; position < converted.size(); ++position) {
    nb::handle object = PyTuple_GET_ITEM(tuple.ptr(), position);
    // Not withPlace: this path cannot afford to format a name that it seldom needs.
    try {
      // NumPy hands out scalars where PyTorch hands out zero-dimensional tensors.
      if (numpy::isArray(object) ||
          (numpy::isScalar(object) && takesTensor(findParameter(module, position))))
        keepAlive(numpy::view(object, converted[position].emplace<Tensor>()));
      else
        convert(object, converted[position], 0);
    } catch (const Error &error) {
      if (const Parameter *parameter = findParameter(module, position))
        fail("input '{}': {}", parameter->name, error.what());
      fail("input {}: {}", position, error.what());
    }
  }
}

void Arguments::convert(nb::handle object, Datum &datum, int depth) {
  PyObject *raw = object.ptr();
  if (numpy::isArray(object)) {
    keepAlive(numpy::view(object, datum.emplace<Tensor>()));
  } else if (object.is_none()) {
    datum = None();
  } else if (PyBool_Check(raw)) {
    datum = raw == Py_True;
  } else if (PyLong_Check(raw)) {
    datum = toInteger(object);
  } else if (PyUnicode_Check(raw)) {
    datum = toText(object);
  } else if (PyList_Check(raw)) {
    convertItems(object, datum.emplace<List>().items, depth);
  } else if (PyTuple_Check(raw)) {
    convertItems(object, datum.emplace<Tuple>().items, depth);
  } else if (PyDict_Check(raw)) {
    // A plain copy has the order that a subclass such as OrderedDict iterates in.
    nb::object plain = nb::handle(reinterpret_cast<PyObject *>(&PyDict_Type))(object);
    Dict &dict = datum.emplace<Dict>();
    convertItems(plain, dict.keys, depth);
    convertItems(checked(PyDict_Values(plain.ptr())), dict.values, depth);
  } else if (PyFloat_Check(raw)) {
    datum = PyFloat_AS_DOUBLE(raw);
  } else if (torch::isTensor(object)) {
    sawTorch = true;
    keepAlive(torch::view(object, datum.emplace<Tensor>()));
  } else if (numpy::isScalar(object)) {
    TensorView view;
    keepAlive(numpy::view(object, view));
    datum = toNumber(view.at(0));
  } else {
    fail("the type {} is not supported; pass NumPy arrays, torch tensors, numbers, strings, None, "
         "or lists, tuples and dicts of them",
         Py_TYPE(raw)->tp_name);
  }
}

void Arguments::convertItems(nb::handle iterable, std::vector<Datum> &items, int depth) {
  if (depth == maxDepth)
    fail("containers are nested more than {} deep", maxDepth);
  // A snapshot keeps the items alive even if another thread empties the container.
  nb::object snapshot = checked(PySequence_Tuple(iterable.ptr()));
  items.resize(PyTuple_GET_SIZE(snapshot.ptr()));
  for (size_t index = 0; index < items.size(); ++index)
    convert(PyTuple_GET_ITEM(snapshot.ptr(), index), items[index], depth + 1);
  keepAlive(std::move(snapshot));
}

void Arguments::keepAlive(nb::object object) {
  if (!object.is_valid())
    return;
  owners.reserve(converted.size());
  owners.push_back(std::move(object));
}

} // namespace fusejit::python
