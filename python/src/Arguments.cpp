#include "Arguments.h"

#include "Checked.h"
#include "Gil.h"
#include "NumPy.h"
#include "Torch.h"
#include "fusejit/Support/Check.h"

#include <algorithm>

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

Arguments::Arguments(const Module &module, nb::handle tuple, nb::handle keywords)
    : source(nb::borrow(tuple)), converted(PyTuple_GET_SIZE(tuple.ptr())) {
  if (const Parameter *last = findParameter(module, converted.size() - 1); last && last->needsName)
    fail("input '{}' was exported as a keyword, and must be passed as one", last->name);
  for (size_t position = 0; position < converted.size(); ++position)
    convertInput(module, PyTuple_GET_ITEM(tuple.ptr(), position), position);
  if (keywords.is_valid() && PyDict_GET_SIZE(keywords.ptr()) != 0)
    convertKeywords(module, keywords);
}

Arguments::Arguments(nb::handle object, bool wantsTensor)
    : source(nb::borrow(object)), converted(1) {
  if (wantsTensor && numpy::isScalar(object))
    keepAlive(numpy::view(object, converted[0].emplace<Tensor>()));
  else
    convert(object, converted[0], 0);
}

std::shared_ptr<void> Arguments::shareMemory() const {
  nb::list objects;
  objects.append(source);
  for (const nb::object &owner : owners)
    objects.append(owner);
  return share(std::move(objects));
}

void Arguments::convertInput(const Module &module, nb::handle object, size_t position) {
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

void Arguments::convertKeywords(const Module &module, nb::handle keywords) {
  const std::vector<Parameter> &parameters = module.parameters();
  size_t positional = converted.size();
  std::vector<nb::handle> given(parameters.size());
  for (auto [key, object] : nb::borrow<nb::dict>(keywords)) {
    std::string name = toText(key);
    size_t position = std::ranges::find(parameters, name, &Parameter::name) - parameters.begin();
    if (position == parameters.size())
      fail("the model has no input named '{}'", name);
    if (position < positional)
      fail("input '{}' is given both by position and by keyword", name);
    converted.resize(std::max(converted.size(), position + 1));
    given[position] = object;
    keepAlive(nb::borrow(object));
  }
  for (size_t position = positional; position < converted.size(); ++position) {
    const Parameter &parameter = parameters[position];
    if (given[position].is_valid())
      convertInput(module, given[position], position);
    else if (parameter.defaultValue)
      converted[position] = *parameter.defaultValue;
    else
      fail("input '{}' is missing", parameter.name);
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
    Tensor view;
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
