// Times one model through C++ and through C, for bench/peers/sweep.py. It reads requests such as
// "c++ 100" from standard input, and answers each with the mean seconds of that many calls.

#include "fusejit.h"
#include "fusejit/Driver/Module.h"
#include "fusejit/Support/Check.h"
#include "fusejit/Support/DLPack.h"
#include "fusejit/Support/TensorFile.h"

#include <algorithm>
#include <iostream>
#include <map>

namespace fusejit::bench {
namespace {

void check(fusejit_status status) {
  if (status != FUSEJIT_OK)
    fail("{}", fusejit_last_error());
}

double meanSeconds(const std::function<void()> &call, int count) {
  call();
  auto begin = std::chrono::steady_clock::now();
  for (int i = 0; i < count; ++i)
    call();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - begin).count() / count;
}

void serve(const char *model, int threads, const char *inputFile) {
  std::vector<NamedTensor> named = readSafetensors(inputFile);
  std::ranges::sort(named, {}, &NamedTensor::first);
  std::vector<Datum> inputs;
  std::vector<fusejit_value *> values;
  for (const auto &[name, tensor] : named) {
    inputs.emplace_back(tensor);
    DLTensor view = toDLPack(tensor);
    check(fusejit_borrow_tensor(&view, /*readOnly=*/true, &values.emplace_back()));
  }
  Module module = Module::load(model, {.threads = threads});
  fusejit_options options{.struct_size = sizeof(options), .threads = threads};
  fusejit_module *handle = nullptr;
  check(fusejit_load(model, &options, &handle));
  std::map<std::string, std::function<void()>> interfaces;
  interfaces["c++"] = [&] { module.call(inputs); };
  interfaces["c"] = [&] {
    fusejit_value *result = nullptr;
    check(fusejit_call(handle, values.data(), values.size(), nullptr, &result));
    fusejit_free_value(result);
  };
  std::string name;
  // Reading flushes the answer before.
  for (int count = 0; std::cin >> name >> count;)
    std::cout << meanSeconds(interfaces.at(name), count) << '\n';
  std::ranges::for_each(values, fusejit_free_value);
  fusejit_free_module(handle);
}

} // namespace
} // namespace fusejit::bench

int main(int argc, char **argv) {
  try {
    if (argc != 4)
      fusejit::fail("usage: fusejit-interfaces MODEL THREADS INPUTS.safetensors");
    fusejit::bench::serve(argv[1], std::stoi(argv[2]), argv[3]);
    return 0;
  } catch (const std::exception &error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 1;
  }
}
