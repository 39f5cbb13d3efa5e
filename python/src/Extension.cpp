#include "Arguments.h"
#include "Checked.h"
#include "NumPy.h"
#include "Results.h"
#include "Torch.h"
#include "fusejit/Support/Check.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <unistd.h>

namespace nb = nanobind;
using namespace nb::literals;

namespace fusejit::python {
namespace {

/// fusejit.Error
nb::handle errorType;

/// Sets the Python exception that stands for a C++ one. It rethrows what it does not know.
void translateException(const std::exception_ptr &exception, void * /*payload*/ = nullptr) {
  try {
    std::rethrow_exception(exception);
  } catch (nb::python_error &error) {
    error.restore();
  } catch (const std::bad_alloc &) {
    PyErr_SetString(errorType.ptr(), "out of memory");
  } catch (const std::exception &error) {
    PyErr_SetObject(errorType.ptr(), toPython(error.what()).ptr());
  }
}

template <typename Body>
auto withoutGil(Body body) {
  struct Released {
    PyThreadState *state = PyEval_SaveThread();
    ~Released() {
      try {
        PyEval_RestoreThread(state);
      } catch (...) {
        // Before 3.14, an exiting interpreter unwinds its daemon threads from here, which would
        // abort the process. Later versions park them, as this does.
        while (true)
          pause();
      }
    }
  } released;
  return body();
}

Module load(const std::filesystem::path &path, std::optional<int> threads,
            const std::optional<std::string> &target, bool verify) {
  if (threads && *threads < 1)
    fail("threads must be None or at least 1, not {}", *threads);
  Options options{.threads = threads.value_or(0), .target = target.value_or(""), .verify = verify};
  return withoutGil([&] { return Module::load(path, options); });
}

/// The type's tp_call slot. It skips the method look-up and nanobind's overload resolution.
PyObject *call(PyObject *self, PyObject *inputs, PyObject *keywords) {
  try {
    if (!nb::inst_ready(self))
      fail("a Module comes from fusejit.load");
    if (keywords && PyDict_GET_SIZE(keywords) != 0)
      fail("a module takes its inputs by position, not by keyword");
    const Module &module = *nb::inst_ptr<Module>(self);
    Arguments arguments(module, inputs);
    Datum result = withoutGil([&] { return module.call(arguments.values()); });
    TensorWrapper wrap = arguments.hasTorchTensor() ? torch::wrap : numpy::wrap;
    return toPython(std::move(result), wrap).release().ptr();
  } catch (const std::exception &) {
    translateException(std::current_exception());
    return nullptr;
  }
}

nb::object explain(const Module &module, const nb::args &inputs,
                   const std::optional<std::string> &after) {
  Arguments arguments(module, inputs);
  return toPython(
      withoutGil([&] { return module.explain(arguments.values(), after.value_or("")); }));
}

nb::dict stats(const Module &module) {
  // This may wait for another thread's compilation.
  Statistics statistics = withoutGil([&] { return module.statistics(); });
  nb::dict result;
  result["compiles"] = statistics.compiles;
  result["kernels"] = statistics.kernels;
  return result;
}

void define(nb::module_ &extension) {
  numpy::importApi();
  // A daemon thread may rightly hold a module at exit, and the library never prints.
  nb::set_leak_warnings(false);

  errorType = checked(PyErr_NewExceptionWithDoc("fusejit.Error", "The base class of every error.",
                                                nullptr, nullptr))
                  .release();
  nb::register_exception_translator(translateException);
  extension.attr("Error") = errorType;
  extension.attr("__version__") = FUSEJIT_VERSION;

  static const std::array<PyType_Slot, 2> slots{{{Py_tp_call, reinterpret_cast<void *>(call)}, {}}};
  nb::class_<Module>(extension, "Module", nb::type_slots(slots.data()), nb::is_final(),
                     "A loaded model. Call it with its inputs, from any number of threads.")
      .def("explain", explain, "inputs"_a, "after"_a = nb::none(),
           "The optimised graph for these inputs, or the program after one of stages().")
      .def("stats", stats, "How many plans ('compiles') and kernels have been built so far.");
  extension.def(
      "load", load, "path"_a, "threads"_a = nb::none(), nb::kw_only(), "target"_a = nb::none(),
      "verify"_a = false,
      "Loads a TorchScript archive or text IR. Nothing is compiled until the first call.");
  extension.def("stages", Module::stages, "The stages that Module.explain can show, in order.");
}

} // namespace
} // namespace fusejit::python

// NOLINTNEXTLINE(readability-identifier-naming,performance-unnecessary-value-param)
NB_MODULE(_native, extension) { fusejit::python::define(extension); }
