#pragma once

#include "fusejit/IR/ScalarOp.h"
#include "fusejit/Runtime/Compiler.h"
#include "fusejit/Runtime/NativeSteps.h"
#include "fusejit/Runtime/StepSummary.h"

#include <map>

namespace fusejit {

/// Where a value lives, and its layout there.
struct Slot {
  enum class Home : uint8_t { Input, Output, Constant, Arena };
  Home home;
  /// Which input, output, constant or block of the arena.
  size_t which;
  DType dtype;
  Indices sizes, strides;
  /// In elements, for a view.
  Index offset = 0;
  /// For a view, the slot of the whole tensor.
  std::optional<uint32_t> whole;
};

struct Plan;

/// A prim::Recurrence, all of whose tensors are contiguous.
struct Recurrence {
  std::shared_ptr<const Plan> body;
  size_t sequences;
  bool reverse;
};

struct PlanStep {
  /// It has a kernel, a native step or a recurrence.
  std::shared_ptr<const CompiledKernel> kernel;
  NativeStep native;
  std::optional<Recurrence> recurrence;
  /// Its inputs and then its outputs.
  std::vector<uint32_t> slots;
  size_t inputCount;
  /// Whether it is a kernel that may run at the same time as the steps before it, back to the last
  /// that does not say so.
  bool joinsWave = false;

  /// The nodes that can fail, by their position in the group.
  struct Site {
    ScalarOp op;
    std::string place;
  };
  std::map<int, Site> sites;
  StepSummary summary;
};

/// The results of the groups that read only constants, such as packed weights. Each is computed
/// once, and lives as long as some plan uses it.
struct FoldedGroup {
  std::shared_ptr<const CompiledKernel> kernel;
  /// Held so that their addresses, by which the group is found, stay theirs.
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  /// Whether it makes one tensor from the elements of another, unchanged.
  bool onlyMoves = false;
};
using ConstantStore = std::map<std::vector<const void *>, std::weak_ptr<const FoldedGroup>>;

/// A flat list of steps over slots. It is immutable, and serves any values of the symbols.
struct Plan {
  std::vector<Slot> slots;
  std::vector<PlanStep> steps;
  /// For each of the graph's outputs, a slot with its dtype and sizes.
  std::vector<uint32_t> outputs;
  size_t blocks = 0;
  /// For tests: each intermediate is an allocation of its own, which guard pages can surround.
  bool isolatesTensors = false;
  /// The symbols that some slot or some kernel's launch depends on.
  std::vector<int> layoutSymbols;
  std::vector<Tensor> constants;
  std::vector<std::shared_ptr<const FoldedGroup>> folded;
};

/// Plans a fused graph whose outputs are materialised.
Plan buildPlan(const Graph &graph, const Assumptions &assumptions, Compiler &compiler,
               ConstantStore &store, Threads &threads);

} // namespace fusejit
