#include "Testing.h"

#include "NumPy.h"
#include "fusejit/Driver/Pipeline.h"
#include "fusejit/Runtime/GuardPages.h"

#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <mutex>

namespace nb = nanobind;
using namespace nb::literals;

namespace fusejit::python {
namespace {

class Testing {
public:
  /// With `tasks`, work is cut up as for that many threads, and the caller runs it backwards.
  Testing(TestHooks::Mode mode, int tasks, bool guardStart, bool isolates)
      : mode(mode), tasks(tasks), isolates(isolates), allocator(guardPageAllocator(guardStart)) {}

  void applyTo(Options &options) const {
    options.allocator = allocator;
    options.testHooks =
        std::make_shared<TestHooks>(mode, isolates, [record = record](std::string_view name) {
          std::scoped_lock lock(record->mutex);
          record->names.emplace(name);
        });
    if (tasks > 0)
      options.executor = std::make_shared<Executor>(tasks, [](int count, const auto &task) {
        while (count-- > 0)
          task(count);
      });
  }

  nb::object allocate(int64_t bytes) const {
    AllocatorScope scope(allocator);
    return numpy::wrap(Tensor::empty(DType::UInt8, {bytes}));
  }

  std::set<std::string> reached() const {
    std::scoped_lock lock(record->mutex);
    return record->names;
  }

private:
  struct Record {
    std::mutex mutex;
    std::set<std::string> names;
  };

  TestHooks::Mode mode;
  int tasks;
  bool isolates;
  std::shared_ptr<const Allocator> allocator;
  std::shared_ptr<Record> record = std::make_shared<Record>();
};

std::set<std::string_view> passNames() {
  std::set<std::string_view> names;
  for (const NamedProgramPass &pass : programPipeline())
    names.insert(pass.name);
  for (const NamedPass &pass : pipeline())
    names.insert(pass.name);
  return names;
}

} // namespace

void defineTesting(nb::module_ &extension) {
  nb::class_<Testing> testing(extension, "_Testing");
  nb::enum_<TestHooks::Mode>(testing, "Mode")
      .value("fused", TestHooks::Mode::Fused)
      .value("unfused", TestHooks::Mode::Unfused)
      .value("evaluated", TestHooks::Mode::Evaluated);
  testing
      .def(nb::init<TestHooks::Mode, int, bool, bool>(), "mode"_a, "tasks"_a, "guard_start"_a,
           "isolates"_a = false)
      .def("allocate", &Testing::allocate, "bytes"_a)
      .def("reached", &Testing::reached)
      .def_static("passes", passNames);
}

void applyTesting(nb::handle testing, Options &options) {
  nb::cast<const Testing &>(testing).applyTo(options);
}

} // namespace fusejit::python
