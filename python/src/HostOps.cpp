#include "HostOps.h"

#include "Call.h"
#include "Checked.h"
#include "Gil.h"
#include "NumPy.h"
#include "Results.h"
#include "Torch.h"
#include "fusejit/Support/Check.h"

#include <nanobind/stl/string.h>

namespace nb = nanobind;

namespace fusejit::python {
namespace {

/// Gives each tensor that borrows from `lender` a share in its memory.
void shareBorrowed(Datum &datum, const Arguments &lender) {
  if (auto *tensor = std::get_if<Tensor>(&datum); tensor && !tensor->owner)
    tensor->owner = lender.shareMemory();
  std::vector<Datum> *items = datum.is<List>()    ? &std::get<List>(datum).items
                              : datum.is<Tuple>() ? &std::get<Tuple>(datum).items
                              : datum.is<Dict>()  ? &std::get<Dict>(datum).values
                                                  : nullptr;
  if (items)
    for (Datum &item : *items)
      shareBorrowed(item, lender);
}

struct Callback {
  std::shared_ptr<PyObject> callable;
  bool wantsTorch;
  bool returnsTensor;

  Datum operator()(std::span<const Datum> values) const {
    Call &call = Call::current();
    return withGil([&] {
      try {
        return invoke(values, call.arguments);
      } catch (nb::python_error &error) {
        call.raise(std::move(error));
      }
    });
  }

  Datum invoke(std::span<const Datum> values, const Arguments &inputs) const {
    Datum given = Tuple{{values.begin(), values.end()}};
    shareBorrowed(given, inputs);
    nb::object tuple = toPython(std::move(given),
                                wantsTorch || inputs.hasTorchTensor() ? torch::wrap : numpy::wrap);
    nb::object object =
        checked(parkingAtExit([&] { return PyObject_CallObject(callable.get(), tuple.ptr()); }));
    Arguments returned(object, returnsTensor);
    Datum result = returned.values()[0];
    if (returnsTensor && !result.is<Tensor>())
      fail("the callback must return a tensor, not {}", Py_TYPE(object.ptr())->tp_name);
    shareBorrowed(result, returned);
    return result;
  }
};

} // namespace

HostOp toHostOp(nb::handle op) {
  if (!nb::isinstance(op, nb::module_::import_("fusejit").attr("HostOp")))
    fail("host_ops takes fusejit.HostOp objects, not {}", Py_TYPE(op.ptr())->tp_name);
  HostOp converted;
  nb::object composition = op.attr("composition");
  if (!nb::try_cast(op.attr("schema"), converted.schema) ||
      !(composition.is_none() || nb::try_cast(composition, converted.composition)))
    fail("a host op's schema and composition must be strings");
  nb::object callback = op.attr("callback");
  if (callback.is_none())
    return converted;
  if (!PyCallable_Check(callback.ptr()))
    fail("the callback of the host op '{}' is not callable", converted.schema);
  bool wantsTorch = static_cast<bool>(nb::bool_(op.attr("torch")));
  if (wantsTorch)
    torch::importApi();
  converted.callback =
      Callback{share(std::move(callback)), wantsTorch, converted.schema.ends_with("-> Tensor")};
  return converted;
}

} // namespace fusejit::python
