#include "Torch.h"

#include "DLPackExchange.h"
#include "NumPy.h"
#include "fusejit/Support/Check.h"
#include "fusejit/Support/DLPack.h"

#include <algorithm>

namespace nb = nanobind;

namespace fusejit::python::torch {
namespace {

/// What is used of torch. The references are never dropped, since statics outlive the interpreter.
struct Api {
  nb::handle tensorType;
  nb::handle isNegated;
  nb::handle toDlpack;
  nb::handle fromNumpy;
  nb::handle bfloat16;
  /// Several times as quick as those, but only recent releases have it.
  const dlpack::Exchange *exchange;
};

/// Empty until torch is found. The GIL guards it.
Api api;

bool findApi() {
  nb::handle torch = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  if (!torch.is_valid() || torch.is_none())
    return false;
  auto keep = [](nb::object object) { return object.release(); };
  api = {keep(torch.attr("Tensor")), keep(torch.attr("Tensor").attr("is_neg")),
         keep(torch.attr("to_dlpack")), keep(torch.attr("from_numpy")),
         keep(torch.attr("bfloat16"))};
  nb::object capsule = nb::getattr(api.tensorType, "__dlpack_c_exchange_api__", nb::none());
  if (constexpr const char *name = "dlpack_exchange_api"; PyCapsule_IsValid(capsule.ptr(), name)) {
    const auto *exchange =
        static_cast<const dlpack::Exchange *>(PyCapsule_GetPointer(capsule.ptr(), name));
    api.exchange = exchange->version.major == 1 && exchange->viewObject ? exchange : nullptr;
  }
  return true;
}

std::string attributeText(nb::handle tensor, const char *name) {
  return nb::str(nb::getattr(tensor, name)).c_str();
}

DType dtypeOf(nb::handle tensor, DLDataType type) {
  if (std::optional<DType> dtype = fromDLPack(type))
    return *dtype;
  fail("the dtype {} is not supported", attributeText(tensor, "dtype"));
}

[[noreturn]] void refuseStorage(nb::handle tensor) {
  if (std::string device = attributeText(tensor, "device"); device != "cpu")
    fail("the tensor is on the device '{}'; move it to the CPU", device);
  fail("only dense tensors that hold their elements are supported (this one has the layout {} and "
       "the dtype {})",
       attributeText(tensor, "layout"), attributeText(tensor, "dtype"));
}

/// Gives the object that keeps `exported` valid.
nb::object exportAsItIs(nb::handle tensor, DLTensor &exported) {
  if (!api.exchange) {
    // A capsule that nobody consumes releases the tensor when it dies.
    nb::object capsule = api.toDlpack(tensor);
    exported = static_cast<DLManagedTensor *>(nb::borrow<nb::capsule>(capsule).data("dltensor"))
                   ->dl_tensor;
    return capsule;
  }
  if (api.exchange->viewObject(tensor.ptr(), &exported) != 0)
    throw nb::python_error();
  return nb::borrow(tensor);
}

nb::object handOver(Tensor tensor) {
  struct Held {
    Tensor tensor;
    dlpack::VersionedTensor managed;
  };
  auto *held = new Held;
  held->tensor = std::move(tensor);
  held->managed = {api.exchange->version, held,
                   [](dlpack::VersionedTensor *self) { delete static_cast<Held *>(self->context); },
                   0, toDLPack(held->tensor)};
  void *object = nullptr;
  if (api.exchange->toObject(&held->managed, &object) != 0)
    throw nb::python_error();
  return nb::steal(static_cast<PyObject *>(object));
}

nb::object exportTensor(nb::handle tensor, DLTensor &exported, bool &copied) {
  try {
    // DLPack would silently drop a negation that torch has put off.
    if (api.isNegated(tensor).is(Py_True)) [[unlikely]] {
      copied = true;
      return exportAsItIs(tensor.attr("resolve_neg")(), exported);
    }
    return exportAsItIs(tensor, exported);
  } catch (const nb::python_error &error) {
    if (!error.matches(PyExc_Exception))
      throw;
    refuseStorage(tensor);
  }
}

} // namespace

void importApi() {
  nb::module_::import_("torch");
  findApi();
}

bool isTensor(nb::handle object) {
  return (api.tensorType.is_valid() || findApi()) &&
         PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject *>(api.tensorType.ptr()));
}

nb::object view(nb::handle tensor, Tensor &view) {
  DLTensor exported{.device = {kDLCPU, 0}};
  nb::object keeper = exportTensor(tensor, exported, view.readOnly);
  view.dtype = dtypeOf(tensor, exported.dtype);
  view.sizes = Dims(std::span(exported.shape, exported.ndim));
  view.strides = exported.strides ? Dims(std::span(exported.strides, exported.ndim))
                                  : contiguousStrides(view.sizes);
  if (exported.device.device_type != kDLCPU || (!exported.data && view.numel() != 0))
    refuseStorage(tensor);
  view.data = static_cast<std::byte *>(exported.data) + exported.byte_offset;
  // torch.frombuffer makes tensors at any address.
  if (reinterpret_cast<uintptr_t>(view.data) & (byteSize(view.dtype) - 1)) [[unlikely]] {
    view.readOnly = true;
    return torch::view(tensor.attr("clone")(), view);
  }
  return keeper;
}

nb::object wrap(Tensor tensor) {
  if (tensor.readOnly || std::ranges::any_of(tensor.strides, [](int64_t s) { return s < 0; })) {
    Tensor copy = Tensor::empty(tensor.dtype, tensor.sizes);
    copyElements(tensor, copy);
    tensor = std::move(copy);
  }
  if (api.exchange)
    return handOver(std::move(tensor));
  if (tensor.dtype != DType::BFloat16)
    return api.fromNumpy(numpy::wrap(std::move(tensor)));
  // NumPy has no bfloat16, so the bits travel as int16.
  tensor.dtype = DType::Int16;
  return wrap(std::move(tensor)).attr("view")(api.bfloat16);
}

} // namespace fusejit::python::torch
