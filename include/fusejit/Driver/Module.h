#pragma once

#include "fusejit/Support/Datum.h"
#include "fusejit/Support/Error.h"

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace fusejit {

struct Options {
  /// The most threads that one call uses. Zero means every core that the process may run on.
  int threads = 0;
  /// "avx512", "avx2" or "neon". Empty means the best that this CPU has.
  std::string target;
  /// Runs the verifier after every pass.
  bool verify = false;
};

/// One of a model's inputs.
struct Parameter {
  std::string name;
  /// As TorchScript spells it, such as "Tensor", "int" or "int[]".
  std::string type;
  /// Where the file records them: what a tensor was declared or traced with.
  std::optional<DType> dtype;
  std::optional<Dims> sizes;
};

struct Statistics {
  /// Plans built so far, one for each input signature that no earlier plan served.
  int64_t compiles = 0;
  /// Distinct kernels compiled so far.
  int64_t kernels = 0;
};

/// A loaded model. Any number of threads may call it at once, and copies share their plans.
/// Every failure is an Error, after which the module is still usable.
class Module {
public:
  /// Loads a TorchScript archive or text IR. Nothing is compiled until the first call.
  static Module load(const std::filesystem::path &path, const Options &options = {});

  /// Runs the model. Output tensors are contiguous, and alias neither inputs nor weights.
  Datum call(std::span<const Datum> inputs) const;
  /// Like call(), for models that take tensors. Returns the output tensors, depth first.
  std::vector<Tensor> run(std::span<const Tensor> inputs) const;
  /// Like run(), into contiguous tensors that overlap neither each other nor an input. Once
  /// warmed up for these shapes it allocates nothing.
  void runInto(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const;

  /// The program for these inputs after one of stages(). Empty means the optimised graph.
  std::string explain(std::span<const Datum> inputs, std::string_view stage = {}) const;
  /// "import", each pass in order, and then "kernel", "llvm" and "asm".
  static std::vector<std::string> stages();

  const std::vector<Parameter> &parameters() const;
  Statistics statistics() const;

private:
  class Implementation;
  explicit Module(std::shared_ptr<Implementation> implementation);

  std::shared_ptr<Implementation> implementation;
};

} // namespace fusejit
