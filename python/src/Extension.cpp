#include "Call.h"
#include "Checked.h"
#include "Gil.h"
#include "HostOps.h"
#include "NumPy.h"
#include "Results.h"
#include "Testing.h"
#include "fusejit/Support/Check.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;
using namespace nb::literals;

namespace fusejit::python {
namespace {

/// fusejit.Error
nb::handle errorType;
/// fusejit.Cancelled
nb::handle cancelledType;

/// Sets the Python exception that stands for a C++ one. It rethrows what it does not know.
void translateException(const std::exception_ptr &exception, void * /*payload*/ = nullptr) {
  try {
    std::rethrow_exception(exception);
  } catch (nb::python_error &error) {
    error.restore();
  } catch (const std::bad_alloc &) {
    PyErr_SetString(errorType.ptr(), "out of memory");
  } catch (const Cancelled &error) {
    PyErr_SetObject(cancelledType.ptr(), toPython(error.what()).ptr());
  } catch (const std::exception &error) {
    PyErr_SetObject(errorType.ptr(), toPython(error.what()).ptr());
  }
}

/// Takes {"ids": [0, 1]}, or with names {"ids": {0: "batch", 1: "tokens"}}.
std::vector<DynamicDimension> toDynamicDimensions(const nb::dict &inputs) {
  std::vector<DynamicDimension> dimensions;
  for (auto [input, dims] : inputs) {
    std::string name;
    if (!nb::try_cast(input, name) || !nb::isinstance<nb::iterable>(dims))
      fail("dynamic must map the name of each input to a list or a dict of its dimensions");
    for (nb::handle dim : dims) {
      DynamicDimension &dimension = dimensions.emplace_back(DynamicDimension{name});
      if (!nb::try_cast(dim, dimension.dim) ||
          (nb::isinstance<nb::dict>(dims) && !nb::try_cast(dims[dim], dimension.name)))
        fail("the dynamic dimensions of '{}' must be ints from 0, with any names as strings", name);
    }
  }
  return dimensions;
}

std::map<std::string, Tensor> toWeights(const Datum &datum) {
  std::map<std::string, Tensor> weights;
  const auto &dict = datum.get<Dict>();
  for (size_t i = 0; i < dict.keys.size(); ++i) {
    if (!dict.keys[i].is<std::string>() || !dict.values[i].is<Tensor>())
      fail("weights must map names to tensors");
    weights[dict.keys[i].get<std::string>()] = dict.values[i].get<Tensor>();
  }
  return weights;
}

/// With `contents`, `path` is their origin.
Module load(const std::filesystem::path &path, const std::optional<nb::bytes> &contents,
            const nb::dict &weights, std::optional<int> threads,
            const std::optional<std::string> &target, bool verify, const nb::iterable &hostOps,
            const std::optional<nb::dict> &dynamic, bool strict, std::optional<int64_t> arenaLimit,
            const std::optional<std::filesystem::path> &cacheFolder,
            std::optional<int64_t> cacheLimit, nb::handle testing) {
  if (threads && *threads < 1)
    fail("threads must be None or at least 1, not {}", *threads);
  Options options{.threads = threads.value_or(0), .target = target.value_or(""), .verify = verify};
  for (nb::handle op : hostOps)
    options.hostOps.push_back(toHostOp(op));
  if (dynamic)
    options.dynamicDimensions = toDynamicDimensions(*dynamic);
  options.strict = strict;
  options.cache = {cacheFolder, cacheLimit.value_or(options.cache.limit)};
  options.arenaLimit = arenaLimit.value_or(options.arenaLimit);
  if (!testing.is_none())
    applyTesting(testing, options);
  if (!contents)
    return withoutGil([&] { return Module::load(path, options); });
  Arguments lent(weights, false);
  ModelBytes memory{{contents->c_str(), contents->size()}, path, toWeights(lent.values()[0])};
  return withoutGil([&] { return Module::loadBytes(memory, options); });
}

/// The type's tp_call slot. It skips the method look-up and nanobind's overload resolution.
PyObject *call(PyObject *self, PyObject *inputs, PyObject *keywords) {
  try {
    if (!nb::inst_ready(self))
      fail("a Module comes from fusejit.load");
    return Call(*nb::inst_ptr<Module>(self), inputs, keywords).run().release().ptr();
  } catch (const std::exception &) {
    translateException(std::current_exception());
    return nullptr;
  }
}

nb::object callWithLimits(const Module &module, const nb::args &inputs,
                          std::optional<double> timeout, nb::handle cancel,
                          const nb::kwargs &named) {
  return Call(module, inputs, named).run(timeout, cancel.is_none() ? nb::handle() : cancel);
}

void prepare(const Module &module, const nb::args &examples, const nb::kwargs &named) {
  Call call(module, examples, named);
  call.action = Call::Action::Prepare;
  call.run();
}

nb::object callByName(const Module &module, const nb::args &inputs, const nb::kwargs &named) {
  Call call(module, inputs, named);
  call.action = Call::Action::RunAndName;
  return call.run();
}

nb::dict describeAll(const std::vector<Parameter> &parameters) {
  nb::dict descriptions;
  for (const Parameter &parameter : parameters)
    descriptions[toPython(parameter.name)] = toPython(parameter.description);
  return descriptions;
}

/// Gives `made` what pickling needs to know of the module that it came from.
nb::object derive(nb::handle original, Module made) {
  nb::object derived = nb::cast(std::move(made));
  derived.attr("__dict__").attr("update")(original.attr("__dict__"));
  return derived;
}

nb::object method(nb::pointer_and_handle<Module> module, const std::string &name) {
  nb::object chosen = derive(module.h, withoutGil([&] { return module.p->method(name); }));
  chosen.attr("_method") = name;
  return chosen;
}

nb::object withNewState(nb::pointer_and_handle<Module> module) {
  return derive(module.h, module.p->withNewState());
}

nb::tuple provenance(const Module &module) {
  const auto &[companions, digest] = module.provenance();
  std::vector<std::filesystem::path> paths(companions.begin(), companions.end());
  return nb::make_tuple(paths, digest);
}

nb::object explain(const Module &module, const nb::args &inputs,
                   const std::optional<std::string> &after, const nb::kwargs &named) {
  Arguments arguments(module, inputs, named);
  return toPython(
      withoutGil([&] { return module.explain(arguments.values(), after.value_or("")); }));
}

nb::dict extraFiles(const Module &module) {
  nb::dict files;
  for (const auto &[name, contents] : module.extraFiles())
    files[toPython(name)] = nb::bytes(contents.data(), contents.size());
  return files;
}

nb::dict stats(const Module &module) {
  // This may wait for another thread's compilation.
  Statistics statistics = withoutGil([&] { return module.statistics(); });
  nb::dict result;
  result["compiles"] = statistics.compiles;
  result["kernels"] = statistics.kernels;
  result["cached_kernels"] = statistics.cachedKernels;
  result["arena_bytes"] = statistics.arenaBytes;
  return result;
}

void define(nb::module_ &extension) {
  numpy::importApi();
  // A daemon thread may rightly hold a module at exit, and the library never prints.
  nb::set_leak_warnings(false);

  errorType = checked(PyErr_NewExceptionWithDoc("fusejit.Error", "The base class of every error.",
                                                nullptr, nullptr))
                  .release();
  cancelledType = checked(PyErr_NewExceptionWithDoc("fusejit.Cancelled",
                                                    "A call that timed out or was cancelled.",
                                                    errorType.ptr(), nullptr))
                      .release();
  nb::register_exception_translator(translateException);
  extension.attr("Error") = errorType;
  extension.attr("Cancelled") = cancelledType;
  extension.attr("__version__") = FUSEJIT_VERSION;

  static const std::array<PyType_Slot, 2> slots{{{Py_tp_call, reinterpret_cast<void *>(call)}, {}}};
  nb::class_<Module>(extension, "Module", nb::type_slots(slots.data()), nb::is_final(),
                     nb::dynamic_attr(),
                     "A loaded model. Call it with its inputs, from any number of threads.")
      .def("call", callWithLimits, "inputs"_a, "timeout"_a = nb::none(), "cancel"_a = nb::none(),
           "named"_a,
           "Calls the module. Raises Cancelled after `timeout` seconds, or once the event `cancel` "
           "is set.")
      .def("prepare", prepare,
           "Compiles ahead for calls like the example, at every size of the dynamic dimensions.")
      .def("by_name", callByName, "Calls the module, and returns a dict of its outputs by name.")
      .def_prop_ro(
          "inputs", [](const Module &module) { return describeAll(module.parameters()); },
          "The type of each input, by name and in order.")
      .def_prop_ro(
          "outputs", [](const Module &module) { return describeAll(module.outputs()); },
          "The same for the outputs, as far as the file declares them.")
      .def("method", method, "name"_a, "Another of methods(), which shares this one's state.")
      .def("methods", &Module::methods, "The names of the model's methods.")
      .def("with_new_state", withNewState,
           "The same method with state of its own, as the file gives it.")
      .def("explain", explain, "inputs"_a, "after"_a = nb::none(), "named"_a,
           "The optimised graph for these inputs, or the program after one of stages().")
      .def_prop_ro("extra_files", extraFiles, "The archive's extra files, as bytes by name.")
      .def("_provenance", provenance)
      .def("stats", stats,
           "How many plans ('compiles') and kernels have been built so far, and the 'arena_bytes' "
           "that calls keep.");
  extension.def("load", load, "path"_a, "contents"_a.none(), "weights"_a, "threads"_a = nb::none(),
                nb::kw_only(), "target"_a = nb::none(), "verify"_a = false,
                "host_ops"_a = nb::tuple(), "dynamic"_a = nb::none(), "strict"_a = false,
                "arena_limit"_a = nb::none(), "cache_dir"_a = nb::none(),
                "cache_limit"_a = nb::none(), "_testing"_a = nb::none());
  defineTesting(extension);
  extension.def("stages", Module::stages, "The stages that Module.explain can show, in order.");
}

} // namespace
} // namespace fusejit::python

// NOLINTNEXTLINE(readability-identifier-naming,performance-unnecessary-value-param)
NB_MODULE(_native, extension) { fusejit::python::define(extension); }
