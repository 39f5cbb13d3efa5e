#pragma once

#include "fusejit/Runtime/Plan.h"
#include "fusejit/Support/CallOptions.h"

namespace fusejit {

/// The state of one run at a time, of any plan. Its memory only grows, so that once it has seen a
/// shape it never allocates for that shape again.
class Frame {
public:
  explicit Frame(Threads &threads) : threads(threads) {}

  /// Fixes every size and offset. The plan must outlive the runs that follow.
  void bind(const Plan &plan, std::span<const int64_t> values);

  /// Takes new values of the symbols if they change no size and no offset, as a loop's counter
  /// often does not. Says whether it did.
  bool tryRebind(std::span<const int64_t> values);

  size_t outputCount() const { return bound->outputs.size(); }
  /// The dtype and the sizes that an output must have.
  const TensorView &output(size_t index) const { return views[bound->outputs[index]]; }
  /// With those of its recurrences.
  int64_t arenaBytes() const;

  /// Takes the addresses of the inputs' first elements and of the contiguous outputs.
  void run(std::span<void *const> inputs, std::span<void *const> outputs,
           const CallOptions &options = {});

private:
  /// A slot whose address the caller gives.
  struct External {
    uint32_t slot;
    int64_t byteOffset;
  };
  struct Launch {
    int64_t items;
    int tasks;
    /// Whether checking for cancellation costs nothing beside it.
    bool isLong = false;
    int64_t work = 0;
    /// Where its buffers' addresses go.
    size_t firstBuffer = 0;
    /// If threads share this step and the next ones between them, how many those are in all.
    size_t waveSteps = 0;
  };

  void placeIntermediates();
  void placeSlots();
  void findWaves();
  /// Runs the items [begin, end) of a step's kernel in one thread's scratch memory.
  int32_t call(size_t step, int64_t begin, int64_t end, int task);
  void runStep(size_t step, const CallOptions &options);
  void runProfiled(const CallOptions &options);
  void launch(size_t step);
  void launchWave(size_t first);
  void recur(size_t step, const CallOptions &options);
  void raiseFirstFailure(int tasks);

  Threads &threads;
  const Plan *bound = nullptr;
  std::vector<int64_t> symbols;
  std::vector<TensorView> views;
  std::vector<External> externals;
  std::vector<Launch> launches;
  /// By their steps, the frames in which recurrences run.
  std::map<size_t, std::unique_ptr<Frame>> bodies;
  std::vector<void *> bodyBuffers;
  std::vector<int64_t> blockOffsets;
  /// Each kernel's inputs and outputs, one step after another.
  std::vector<void *> buffers;
  /// The positions in `buffers` of those slots whose address the caller gives.
  std::vector<std::pair<size_t, uint32_t>> externalBuffers;
  /// For each task, the step that failed and its status, or zeros.
  std::vector<std::pair<size_t, int32_t>> statuses;
  /// Each thread's scratch memory, and then the blocks.
  Tensor arena;
  std::vector<Tensor> isolated;
  int64_t scratchBytes = 0;
};

} // namespace fusejit
