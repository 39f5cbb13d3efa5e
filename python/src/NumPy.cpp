#include "NumPy.h"

#include "Checked.h"
#include "fusejit/Support/Check.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <bit>

namespace nb = nanobind;

namespace fusejit::python::numpy {
namespace {

/// NumPy's type numbers, in the order of DType's enumerators.
constexpr std::array<int, 13> typeNumbers{
    NPY_BOOL,  NPY_UINT8, NPY_UINT16,  NPY_UINT32, NPY_UINT64,  NPY_INT8,   NPY_INT16,
    NPY_INT32, NPY_INT64, NPY_FLOAT16, NPY_NOTYPE, NPY_FLOAT32, NPY_FLOAT64};

DType dtypeOf(PyArrayObject *array) {
  // C's long and long long are both 64 bits, under two type numbers.
  int number = PyArray_TYPE(array);
  number = number == NPY_LONGLONG ? NPY_INT64 : number == NPY_ULONGLONG ? NPY_UINT64 : number;
  for (size_t index = 0; index < typeNumbers.size(); ++index)
    if (typeNumbers[index] == number)
      return static_cast<DType>(index);
  nb::handle descriptor(reinterpret_cast<PyObject *>(PyArray_DESCR(array)));
  fail("the dtype {} is not supported", nb::str(descriptor).c_str());
}

PyArray_Descr *newDescriptor(DType dtype) {
  return PyArray_DescrFromType(typeNumbers[static_cast<size_t>(dtype)]);
}

PyArrayObject *asArray(nb::handle object) {
  return reinterpret_cast<PyArrayObject *>(object.ptr());
}

void releaseOwner(PyObject *capsule) {
  delete static_cast<std::shared_ptr<void> *>(PyCapsule_GetPointer(capsule, nullptr));
}

} // namespace

void importApi() {
  if (_import_array() < 0)
    throw nb::python_error();
}

bool isArray(nb::handle object) { return PyArray_Check(object.ptr()); }
bool isScalar(nb::handle object) { return PyArray_IsScalar(object.ptr(), Generic); }

nb::object view(nb::handle object, Tensor &view) {
  nb::object copy;
  if (!isArray(object))
    object = copy = checked(PyArray_FromScalar(object.ptr(), nullptr));
  view.dtype = dtypeOf(asArray(object));
  // Every supported dtype is aligned to its size, so an aligned array has strides of whole
  // elements.
  if (!PyArray_ISBEHAVED_RO(asArray(object))) [[unlikely]]
    object = copy =
        checked(PyArray_FromArray(asArray(object), newDescriptor(view.dtype), NPY_ARRAY_CARRAY_RO));

  PyArrayObject *array = asArray(object);
  size_t rank = PyArray_NDIM(array);
  view.data = PyArray_DATA(array);
  view.readOnly = copy.is_valid() || !PyArray_ISWRITEABLE(array);
  view.sizes = Dims(std::span(PyArray_DIMS(array), rank));
  view.strides = Dims(std::span(PyArray_STRIDES(array), rank));
  int sizeLog2 = std::countr_zero(static_cast<uint64_t>(byteSize(view.dtype)));
  for (int64_t &stride : view.strides)
    stride >>= sizeLog2;
  return copy;
}

nb::object wrap(Tensor tensor) {
  if (tensor.dtype == DType::BFloat16)
    fail("the model gives {}, but NumPy has no bfloat16; call it with torch tensors",
         describe(tensor));
  for (int64_t &stride : tensor.strides)
    stride *= byteSize(tensor.dtype);
  nb::object array = checked(PyArray_NewFromDescr(
      &PyArray_Type, newDescriptor(tensor.dtype), static_cast<int>(tensor.rank()),
      tensor.sizes.begin(), tensor.strides.begin(), tensor.data,
      tensor.readOnly ? 0 : NPY_ARRAY_WRITEABLE, nullptr));
  auto owner = std::make_unique<std::shared_ptr<void>>(std::move(tensor.owner));
  nb::object capsule = checked(PyCapsule_New(owner.get(), nullptr, releaseOwner));
  std::ignore = owner.release();
  if (PyArray_SetBaseObject(asArray(array), capsule.release().ptr()) < 0)
    throw nb::python_error();
  return array;
}

} // namespace fusejit::python::numpy
