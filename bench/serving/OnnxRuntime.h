#pragma once

#include "fusejit/Support/Tensor.h"

#include <string>

namespace fusejit::bench {

/// A session of ONNX Runtime's C API, for a model of one input and one float32 output. The library
/// is that of its Python package, which has no header.
class OnnxRuntime {
public:
  OnnxRuntime(const std::string &library, const std::string &model, int threads);

  /// Returns the output's elements, which the pointer keeps alive. Any thread may call it.
  std::shared_ptr<const float> run(const std::string &inputName, const Tensor &input,
                                   const std::string &outputName) const;

private:
  /// Positions in the table of functions, which only ever grows at its end.
  enum class Function : uint8_t {
    GetErrorMessage = 2,
    CreateEnv = 3,
    DisableTelemetryEvents = 6,
    CreateSession = 7,
    Run = 9,
    CreateSessionOptions = 10,
    SetIntraOpNumThreads = 24,
    CreateTensorWithDataAsOrtValue = 49,
    GetTensorMutableData = 51,
    CreateCpuMemoryInfo = 69,
    ReleaseValue = 96,
  };
  template <typename Result, typename... Arguments>
  Result invoke(Function function, Arguments... arguments) const;
  template <typename... Arguments>
  void check(Function function, Arguments... arguments) const;

  void *const *table = nullptr;
  void *session = nullptr, *memory = nullptr;
};

} // namespace fusejit::bench
