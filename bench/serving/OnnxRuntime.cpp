#include "OnnxRuntime.h"

#include "fusejit/Support/Check.h"

#include <dlfcn.h>

namespace fusejit::bench {

template <typename Result, typename... Arguments>
Result OnnxRuntime::invoke(Function function, Arguments... arguments) const {
  return reinterpret_cast<Result (*)(Arguments...)>(table[static_cast<size_t>(function)])(
      arguments...);
}

template <typename... Arguments>
void OnnxRuntime::check(Function function, Arguments... arguments) const {
  if (void *status = invoke<void *>(function, arguments...))
    fail("ONNX Runtime: {}", invoke<const char *>(Function::GetErrorMessage, status));
}

OnnxRuntime::OnnxRuntime(const std::string &library, const std::string &model, int threads) {
  using GetApi = void *const *(*)(uint32_t version);
  constexpr int logErrors = 3;
  void *handle = dlopen(library.c_str(), RTLD_NOW);
  void *getBase = handle ? dlsym(handle, "OrtGetApiBase") : nullptr;
  if (!getBase)
    fail("cannot load {}", library);
  table = (*reinterpret_cast<const GetApi *(*)()>(getBase)())(1);
  void *environment = nullptr;
  void *options = nullptr;
  check(Function::CreateEnv, logErrors, "serving", &environment);
  check(Function::DisableTelemetryEvents, environment);
  check(Function::CreateSessionOptions, &options);
  check(Function::SetIntraOpNumThreads, options, threads);
  check(Function::CreateSession, environment, model.c_str(), options, &session);
  check(Function::CreateCpuMemoryInfo, /*arena*/ 1, /*default memory*/ 0, &memory);
}

std::shared_ptr<const float> OnnxRuntime::run(const std::string &inputName, const Tensor &input,
                                              const std::string &outputName) const {
  constexpr int float32 = 1;
  constexpr int int64 = 7;
  void *given = nullptr;
  void *result = nullptr;
  check(Function::CreateTensorWithDataAsOrtValue, memory, input.data,
        checkedByteSize(input.dtype, input.sizes), input.sizes.begin(), input.rank(),
        input.dtype == DType::Int64 ? int64 : float32, &given);
  std::array names{inputName.c_str(), outputName.c_str()};
  check(Function::Run, session, static_cast<void *>(nullptr), names.data(), &given, size_t{1},
        &names[1], size_t{1}, &result);
  invoke<void>(Function::ReleaseValue, given);
  const float *elements = nullptr;
  check(Function::GetTensorMutableData, result, &elements);
  return {elements,
          [this, result](const float *) { invoke<void>(Function::ReleaseValue, result); }};
}

} // namespace fusejit::bench
