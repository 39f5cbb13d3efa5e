#include "Boundary.h"

#include "fusejit/Support/Check.h"

using namespace fusejit;
using namespace fusejit::capi;

namespace {

CallOptions convert(const fusejit_call_options *pointer) {
  fusejit_call_options given = readSizedStruct(pointer);
  CallOptions options;
  if (given.deadline_ns != 0)
    options.deadline.emplace(std::chrono::nanoseconds(given.deadline_ns));
  // Small enough for std::function to hold without allocating.
  if (given.cancelled)
    options.cancelled = [ask = given.cancelled, context = given.cancelled_context] {
      return ask(context);
    };
  return options;
}

void viewAll(std::span<const DLTensor> given, Tensor *views, const char *name) {
  for (size_t i = 0; i < given.size(); ++i) {
    try {
      viewInto(given[i], views[i]);
    } catch (const Error &error) {
      throw InvalidArgument(fmt::format("{}[{}]: {}", name, i, error.what()));
    }
  }
}

} // namespace

fusejit_status fusejit_prepare(const fusejit_module *module, const fusejit_value *const *examples,
                               size_t count, const fusejit_call_options *options) {
  return guarded(__func__, [&] {
    unwrap(module).prepare(unwrapAll(examples, count, "examples"), convert(options));
  });
}

fusejit_status fusejit_call(const fusejit_module *module, const fusejit_value *const *inputs,
                            size_t count, const fusejit_call_options *options,
                            fusejit_value **result) {
  return handOver(__func__, result, [&] {
    return unwrap(module).call(unwrapAll(inputs, count, "inputs"), convert(options));
  });
}

fusejit_status fusejit_call_by_name(const fusejit_module *module, const char *const *names,
                                    const fusejit_value *const *inputs, size_t count,
                                    const fusejit_call_options *options, fusejit_value **result) {
  return handOver(__func__, result, [&] {
    std::vector<Datum> values = unwrapAll(inputs, count, "inputs");
    Module::Named named;
    for (const char *name : arrayOf(names, count, "names"))
      named.emplace_back(notNull(name, "a name"), std::move(values[named.size()]));
    Dict outputs;
    for (auto &[name, value] : unwrap(module).callByName(named, convert(options))) {
      outputs.keys.emplace_back(std::move(name));
      outputs.values.push_back(std::move(value));
    }
    return outputs;
  });
}

fusejit_status fusejit_run_into(const fusejit_module *module, const DLTensor *inputs,
                                size_t inputCount, const DLTensor *outputs, size_t outputCount,
                                const fusejit_call_options *options) {
  return guarded(__func__, [&] {
    // The views are taken out for the call, since a host op may come back here on this thread.
    thread_local std::vector<Tensor> ofThread;
    std::vector<Tensor> &spare = ofThread;
    std::vector<Tensor> views = std::move(spare);
    std::span givenInputs = arrayOf(inputs, inputCount, "inputs");
    std::span givenOutputs = arrayOf(outputs, outputCount, "outputs");
    views.resize(std::max(views.size(), inputCount + outputCount));
    viewAll(givenInputs, views.data(), "inputs");
    viewAll(givenOutputs, views.data() + inputCount, "outputs");
    unwrap(module).runInto({views.data(), inputCount}, {views.data() + inputCount, outputCount},
                           convert(options));
    spare = std::move(views);
  });
}
