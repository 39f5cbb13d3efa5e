#pragma once

#include "fusejit/Driver/HostOp.h"
#include "fusejit/Support/Allocator.h"
#include "fusejit/Support/CacheOptions.h"
#include "fusejit/Support/CallOptions.h"
#include "fusejit/Support/Datum.h"
#include "fusejit/Support/Error.h"
#include "fusejit/Support/Executor.h"
#include "fusejit/Support/ModelSource.h"

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace fusejit {

class Method;
class Model;
struct State;
struct TestHooks;

/// A dimension of an input that varies between calls.
struct DynamicDimension {
  std::string input;
  size_t dim;
  /// Those of one name usually have one size. Without a name, so do those of one `dim`.
  std::string name;
};

struct Options {
  /// The most threads that one call uses. Zero means all that the affinity mask and the CPU quota
  /// allow.
  int threads = 0;
  /// "avx512", "avx2" or "neon". Empty means the best that this CPU has.
  std::string target;
  /// Runs the verifier after every pass.
  bool verify = false;
  std::vector<HostOp> hostOps;
  /// Beside those that the file declares. The first plan serves all their sizes.
  std::vector<DynamicDimension> dynamicDimensions;
  /// After prepare(), a call that no plan serves is an Error and compiles nothing.
  bool strict = false;
  /// While the module's arenas hold more than this, each call frees its own as it ends.
  int64_t arenaLimit = int64_t{1} << 30;
  std::shared_ptr<const Executor> executor;
  std::shared_ptr<const Allocator> allocator;
  CacheOptions cache;
  /// Told, on any thread but one at a time, how many of a plan's new kernels are ready.
  std::function<void(size_t done, size_t total)> onProgress;
  /// For fusejit's own tests.
  std::shared_ptr<const TestHooks> testHooks;
};

/// One of a model's inputs or outputs.
struct Parameter {
  std::string name;
  /// As TorchScript spells it, such as "Tensor", "int" or "int[]".
  std::string type;
  /// Where the file records them: what a tensor was declared or traced with.
  std::optional<DType> dtype;
  std::optional<Dims> sizes;
  std::optional<Datum> defaultValue;
  /// For people to read, such as "float32[batch, 384]".
  std::string description;
  /// Whether it was exported as a keyword. Its position here may then not be that in the source.
  bool needsName = false;
};

/// What a method takes and gives, and what stands in the way of running it.
struct MethodReport {
  struct UnsupportedOp {
    std::string name;
    /// Where it is first used.
    std::string place;
    size_t uses;
  };
  std::string name;
  std::vector<Parameter> inputs, outputs;
  /// Those in branches that a call may never take are included.
  std::vector<UnsupportedOp> unsupportedOps;
  /// Any other reason why it cannot run.
  std::optional<std::string> refusal;
};

struct Statistics {
  /// Plans built so far, one for each input signature that no earlier plan served.
  int64_t compiles = 0;
  /// Distinct kernels compiled so far.
  int64_t kernels = 0;
  /// The memory that calls keep for their intermediate tensors.
  int64_t arenaBytes = 0;
  /// Those of `kernels` that came from the cache on disk.
  int64_t cachedKernels = 0;
};

/// A method of a loaded model, at first `forward`. Any number of threads may call it at once, and
/// copies share their plans and their state.
/// Every failure is an Error, after which the module is still usable.
class Module {
public:
  /// Loads an ONNX model, an archive from torch.export or TorchScript, or text IR. Nothing is
  /// compiled until the first call.
  static Module load(const std::filesystem::path &path, const Options &options = {});
  static Module loadBytes(const ModelBytes &memory, const Options &options = {});

  /// Describes each method of a model, also of one that load() refuses for its ops.
  static std::vector<MethodReport> inspect(const std::filesystem::path &path,
                                           const Options &options = {});

  /// Another of methods(), which shares this one's state.
  Module method(std::string_view name) const;
  std::vector<std::string> methods() const;
  /// The same method with state of its own, as the file gives it. State is the attributes that some
  /// method changes. Calls that share it take turns.
  Module withNewState() const;

  /// Compiles ahead for calls like `examples`, at every size of the dynamic dimensions. Without
  /// examples it takes the shapes that the file records. It changes neither them nor the state, but
  /// runs a method that has loops, branches or host ops, and so needs valid examples for that.
  void prepare(std::span<const Datum> examples = {}, const CallOptions &options = {}) const;

  /// Runs the model. Its writes to an input reach the caller. Output tensors are contiguous, and
  /// alias neither inputs nor weights.
  Datum call(std::span<const Datum> inputs, const CallOptions &options = {}) const;
  /// Like call(), with the names of parameters() and those of nameOutputs().
  using Named = std::vector<std::pair<std::string, Datum>>;
  Named callByName(const Named &inputs, const CallOptions &options = {}) const;
  /// Takes a call's result apart, under the names that the file gives its outputs. Failing those,
  /// they are a dict's keys, "output.0" and on for a sequence, or else "output".
  Named nameOutputs(Datum result) const;
  /// Like call(), for models that take tensors. Returns the output tensors, depth first.
  std::vector<Tensor> run(std::span<const Tensor> inputs, const CallOptions &options = {}) const;
  /// Like run(), into contiguous tensors that overlap neither each other nor an input. Once
  /// warmed up for these shapes, a method that is one plan allocates nothing.
  void runInto(std::span<const Tensor> inputs, std::span<const Tensor> outputs,
               const CallOptions &options = {}) const;

  /// The program for these inputs after one of stages(). Empty means the optimised graph. A
  /// method that is several plans is run once to find them, on copies and with new state.
  std::string explain(std::span<const Datum> inputs, std::string_view stage = {}) const;
  /// "import", each pass in order, "dot" for Graphviz, and then "kernel", "llvm" and "asm".
  static std::vector<std::string> stages();

  const std::vector<Parameter> &parameters() const;
  /// As far as the file declares them.
  const std::vector<Parameter> &outputs() const;
  /// The extra files that the archive was saved with, by name.
  std::map<std::string, std::string> extraFiles() const;
  Statistics statistics() const;
  const Provenance &provenance() const;

private:
  Module(std::shared_ptr<Model> model, Method *chosen, std::shared_ptr<State> state);
  static Module load(const std::filesystem::path &path, const ModelBytes *memory,
                     const Options &options);
  Method &chosenMethod() const;
  template <typename Given, typename Planned, typename Interpreted>
  auto dispatch(std::span<const Given> inputs, const CallOptions &options, Planned planned,
                Interpreted interpreted) const;

  std::shared_ptr<Model> model;
  /// Null for the `forward` of a model that has none.
  Method *chosen;
  std::shared_ptr<State> state;
};

} // namespace fusejit
