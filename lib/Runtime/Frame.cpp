#include "fusejit/Runtime/Frame.h"

#include "fusejit/IR/Evaluator.h"

#include <algorithm>

namespace fusejit {
namespace {

using Home = Slot::Home;

constexpr int64_t alignment = 64;
/// About three microseconds of work. Handing a task to another thread takes one.
constexpr int64_t workPerTask = 400'000;

/// Index arithmetic reports an overflow, and allocates nothing for constants.
int64_t aligned(int64_t bytes) { return (ceilDiv(bytes, alignment) * alignment).constant(); }

} // namespace

void Frame::bind(const Plan &plan, std::span<const int64_t> values) {
  bound = &plan;
  symbols.assign(values.begin(), values.end());
  views.clear();
  for (const Slot &slot : plan.slots)
    views.push_back(
        {nullptr, slot.dtype, evaluate(slot.sizes, symbols), evaluate(slot.strides, symbols)});
  launches.clear();
  scratchBytes = alignment;
  for (const PlanStep &step : plan.steps) {
    if (step.recurrence) {
      std::unique_ptr<Frame> &body = bodies[launches.size()];
      if (!body)
        body = std::make_unique<Frame>(threads);
      body->bind(*step.recurrence->body, values);
    }
    Launch &shape = launches.emplace_back(Launch{0, 1});
    auto written = std::span(step.slots).subspan(step.inputCount);
    if (std::ranges::all_of(written, [&](uint32_t slot) { return views[slot].numel() == 0; }))
      continue;
    shape.items = step.kernel ? step.kernel->items.evaluate(symbols) : 1;
    if (!step.kernel)
      continue;
    int64_t work = shape.work = step.kernel->work.evaluate(symbols);
    shape.isLong = work >= 4 * workPerTask;
    int64_t worthwhile = std::min(shape.items, work / workPerTask);
    shape.tasks = static_cast<int>(std::clamp<int64_t>(worthwhile, 1, threads.count()));
    scratchBytes = std::max(scratchBytes, aligned(step.kernel->scratchBytes.evaluate(symbols)));
  }
  statuses.resize(threads.count());
  placeSlots();
  findWaves();
}

/// Kernels that are each too small to share can still run beside one another.
void Frame::findWaves() {
  for (size_t first = 0, end = 0; first < launches.size(); first = end) {
    int64_t total = 0;
    int64_t largest = 0;
    bool small = true;
    for (end = first; end < launches.size() && (end == first || bound->steps[end].joinsWave);
         ++end) {
      small = small && launches[end].tasks == 1 && !launches[end].isLong;
      total += small ? launches[end].work : 0;
      largest = std::max(largest, launches[end].work);
    }
    if (small && threads.count() > 1 && total - largest >= workPerTask)
      launches[first].waveSteps = end - first;
  }
}

int64_t Frame::arenaBytes() const {
  int64_t bytes = arena.data ? arena.numel() : 0;
  for (const auto &[step, body] : bodies)
    bytes += body->arenaBytes();
  return bytes;
}

bool Frame::tryRebind(std::span<const int64_t> values) {
  if (!std::ranges::all_of(bound->layoutSymbols, [&](int id) { return values[id] == symbols[id]; }))
    return false;
  std::ranges::copy(values, symbols.begin());
  return true;
}

void Frame::placeIntermediates() {
  const std::vector<Slot> &slots = bound->slots;
  auto forEach = [&](auto visit) {
    for (size_t number = 0; number < slots.size(); ++number)
      if (TensorView &view = views[number];
          slots[number].home == Home::Arena && !slots[number].whole)
        visit(view, slots[number].which, aligned(checkedByteSize(view.dtype, view.sizes)));
  };
  // Each block's size goes after its offset, and a running sum then makes it the next one's.
  blockOffsets.assign(bound->blocks + 1, 0);
  blockOffsets[0] = (Index(scratchBytes) * threads.count()).constant();
  if (!bound->isolatesTensors)
    forEach([&](TensorView &, size_t block, int64_t bytes) {
      blockOffsets[block + 1] = std::max(blockOffsets[block + 1], bytes);
    });
  for (size_t block = 1; block < blockOffsets.size(); ++block)
    blockOffsets[block] = (Index(blockOffsets[block]) + blockOffsets[block - 1]).constant();
  if (!arena.data || blockOffsets.back() > arena.numel()) {
    arena = {};
    arena = Tensor::empty(DType::UInt8, {blockOffsets.back()});
  }
  isolated.clear();
  forEach([&](TensorView &view, size_t block, int64_t bytes) {
    // A tensor lies in the middle of its block. So the first half of the threads always write the
    // same half of it, and seldom take its cache lines from cores that may be far away.
    int64_t spare = blockOffsets[block + 1] - blockOffsets[block] - bytes;
    view.data = bound->isolatesTensors
                    ? isolated.emplace_back(Tensor::empty(view.dtype, view.sizes)).data
                    : arena.as<char>() + blockOffsets[block] + spare / (2 * alignment) * alignment;
  });
}

void Frame::placeSlots() {
  placeIntermediates();
  const std::vector<Slot> &slots = bound->slots;
  externals.clear();
  for (uint32_t number = 0; number < slots.size(); ++number) {
    const Slot &slot = slots[number];
    int64_t offset = slot.offset.evaluate(symbols) * byteSize(slot.dtype);
    if (slot.home == Home::Arena)
      views[number].data = views[slot.whole.value_or(number)].as<char>() + offset;
    else if (slot.home == Home::Constant)
      views[number].data = bound->constants[slot.which].as<char>() + offset;
    else
      externals.push_back({number, offset});
  }
  buffers.clear();
  externalBuffers.clear();
  for (size_t step = 0; step < launches.size(); ++step) {
    launches[step].firstBuffer = buffers.size();
    for (uint32_t slot : bound->steps[step].slots) {
      if (slots[slot].home == Home::Input || slots[slot].home == Home::Output)
        externalBuffers.emplace_back(buffers.size(), slot);
      buffers.push_back(views[slot].data);
    }
  }
}

void Frame::run(std::span<void *const> inputs, std::span<void *const> outputs,
                const CallOptions &options) {
  for (auto [number, byteOffset] : externals) {
    const Slot &slot = bound->slots[number];
    views[number].data =
        static_cast<char *>((slot.home == Home::Input ? inputs : outputs)[slot.which]) + byteOffset;
  }
  for (auto [position, slot] : externalBuffers)
    buffers[position] = views[slot].data;
  if (options.onStep) [[unlikely]]
    return runProfiled(options);
  for (size_t i = 0; i < launches.size(); i += std::max<size_t>(1, launches[i].waveSteps)) {
    if (launches[i].waveSteps > 0)
      launchWave(i);
    else if (launches[i].items > 0)
      runStep(i, options);
  }
}

void Frame::runStep(size_t step, const CallOptions &options) {
  const PlanStep &planned = bound->steps[step];
  std::span slots = planned.slots;
  if (launches[step].isLong)
    options.check();
  if (planned.kernel)
    launch(step);
  else if (planned.recurrence)
    recur(step, options);
  else
    planned.native({views.data(), slots.first(planned.inputCount)},
                   {views.data(), slots.subspan(planned.inputCount)}, threads);
}

void Frame::runProfiled(const CallOptions &options) {
  // A recurrence counts as one step.
  CallOptions limits{options.deadline, options.cancelled};
  for (size_t i = 0; i < launches.size(); ++i) {
    if (launches[i].items == 0)
      continue;
    auto begin = std::chrono::steady_clock::now();
    runStep(i, limits);
    auto end = std::chrono::steady_clock::now();
    const PlanStep &step = bound->steps[i];
    const auto &[name, places, flops, bytes] = step.summary;
    options.onStep({&step, name, describe(views[step.slots[step.inputCount]]), places,
                    flops.evaluate(symbols), bytes.evaluate(symbols), begin, end});
  }
}

int32_t Frame::call(size_t step, int64_t begin, int64_t end, int task) {
  KernelFunction kernel = *bound->steps[step].kernel->code;
  int32_t status = kernel(&buffers[launches[step].firstBuffer], symbols.data(), begin, end,
                          arena.as<char>() + task * scratchBytes);
  if (status != 0)
    statuses[task] = {step, status};
  return status;
}

void Frame::launch(size_t step) {
  const Launch &shape = launches[step];
  if (shape.tasks == 1)
    call(step, 0, shape.items, 0);
  else
    threads.run(shape.tasks, [&](int task) {
      call(step, shape.items * task / shape.tasks, shape.items * (task + 1) / shape.tasks, task);
    });
  raiseFirstFailure(shape.tasks);
}

void Frame::launchWave(size_t first) {
  size_t count = launches[first].waveSteps;
  int tasks = std::min(threads.count(), static_cast<int>(count));
  threads.run(tasks, [&](int task) {
    for (size_t step = first + count * task / tasks; step < first + count * (task + 1) / tasks;
         ++step)
      if (launches[step].items > 0 && call(step, 0, launches[step].items, task) != 0)
        break;
  });
  raiseFirstFailure(tasks);
}

void Frame::recur(size_t step, const CallOptions &options) {
  constexpr int64_t itemsPerCheck = 256;
  const auto &slots = bound->steps[step].slots;
  const auto &[plan, sequences, reverse] = *bound->steps[step].recurrence;
  size_t inputs = bound->steps[step].inputCount;
  Frame &body = *bodies.at(step);
  body.tryRebind(symbols);
  bodyBuffers.clear();
  for (uint32_t slot : slots)
    bodyBuffers.push_back(views[slot].data);
  int64_t length = views[slots[0]].sizes[0];
  for (int64_t trip = 0; trip < length; ++trip) {
    if (trip % itemsPerCheck == itemsPerCheck - 1)
      options.check();
    for (size_t i = 0; i < slots.size(); ++i)
      if (const TensorView &whole = views[slots[i]]; i < sequences || i >= inputs)
        bodyBuffers[i] = whole.as<char>() + (reverse ? length - 1 - trip : trip) *
                                                whole.strides[0] * byteSize(whole.dtype);
    std::span outputs = std::span(bodyBuffers).subspan(inputs);
    body.run(std::span(bodyBuffers).first(inputs), outputs, options);
    std::ranges::copy(outputs, &bodyBuffers[sequences]);
  }
}

void Frame::raiseFirstFailure(int tasks) {
  for (int task = 0; task < tasks; ++task)
    if (auto [step, status] = statuses[task]; status != 0) {
      std::ranges::fill(statuses, std::pair(0, 0));
      const PlanStep::Site &site = bound->steps[step].sites.at(status - 1);
      const auto *failure =
          reinterpret_cast<const KernelFailure *>(arena.as<char>() + task * scratchBytes);
      withPlace(site.place, [&] { raiseFailure(site.op, failure->index, failure->size); });
    }
}

} // namespace fusejit
