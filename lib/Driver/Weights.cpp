// A kernel that only moves elements can be undone: run on the numbers 0, 1, 2 and on, it says where
// each element of its result came from.

#include "Weights.h"

#include "fusejit/IR/Primitives.h"
#include "fusejit/Support/Containers.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

namespace fusejit {
namespace {

/// Smaller weights have few whole pages.
constexpr int64_t leastBytes = 64 << 10;

/// Float32 weights are what gets packed as it is. Narrower floats are converted on the way.
using Word = uint32_t;

/// For each element of the group's result, its offset in the input.
Tensor sourcesOf(const FoldedGroup &group) {
  auto [begin, end] = group.inputs[0].extent();
  Tensor offsets = Tensor::empty(DType::UInt32, {(end - begin) / byteSize(DType::UInt32)});
  std::iota(offsets.as<Word>(), offsets.as<Word>() + offsets.numel(), Word{0});
  Tensor sources = Tensor::empty(DType::UInt32, {group.outputs[0].numel()});
  Tensor scratch = Tensor::empty(DType::UInt8, {group.kernel->scratchBytes.constant()});
  std::array buffers{offsets.data, sources.data};
  (*group.kernel->code)(buffers.data(), nullptr, 0, group.kernel->items.constant(), scratch.data);
  return sources;
}

std::pair<int64_t, int64_t> findCoverage(const FoldedGroup &group) {
  Tensor sources = sourcesOf(group);
  std::span offsets(sources.as<const Word>(), sources.numel());
  auto [low, high] = std::ranges::minmax(offsets);
  std::vector<uint8_t> isCopied(size_t{high} - low + 1);
  for (Word offset : offsets)
    isCopied[offset - low] = 1;
  return {low, !std::ranges::contains(isCopied, 0) ? std::ssize(isCopied) : 0};
}

void unpack(const FoldedGroup &group) {
  Tensor sources = sourcesOf(group);
  Word *weight = group.inputs[0].as<Word>();
  for (int64_t i = 0, count = sources.numel(); i < count; ++i)
    weight[sources.as<const Word>()[i]] = group.outputs[0].as<const Word>()[i];
}

void forEachConstant(const Node &node, const std::function<void(const Datum &)> &visit) {
  for (const Value *input : node.inputs())
    if (const Datum *datum = constantOf(input))
      visit(*datum);
  std::vector<const Block *> blocks(node.blocks().begin(), node.blocks().end());
  if (node.has("Subgraph"))
    blocks.push_back(&node.subgraph().block());
  for (const Block *block : blocks) {
    for (const Node *inner : block->nodes())
      forEachConstant(*inner, visit);
    forEachConstant(*block->returnNode(), visit);
  }
}

} // namespace

Weights::Loan::Loan(Weights &weights, const Region &region) : weights(weights) {
  auto borrow = [&](const Datum &datum) {
    for (const Tensor &tensor : tensorsOf(datum))
      if (tensor.numel() > 0) {
        weights.restore(tensor.extent());
        weights.onLoan.insert(tensor.data);
      }
  };
  for (const Node *node : region.nodes)
    forEachConstant(*node, borrow);
  for (const Value *output : region.outputs)
    if (const Datum *datum = constantOf(output))
      borrow(*datum);
}

std::vector<Weights::Packed *> Weights::restore(const Span &span) {
  std::vector<Packed *> found;
  for (auto run = std::make_reverse_iterator(packed.lower_bound(span.second));
       run != packed.rend() && run->second.end > span.first; ++run) {
    found.push_back(&run->second);
    if (run->second.isResident)
      continue;
    unpack(*run->second.group);
    run->second.isResident = true;
    borrowed.push_back(run->first);
  }
  return found;
}

void Weights::release() {
  auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  for (char *begin : borrowed) {
    Packed &run = packed.at(begin);
    void *pages = begin;
    size_t bytes = run.end - begin;
    if (run.isKept || !std::align(page, page, pages, bytes))
      continue;
    // If this fails, as on locked memory, unpacking later only writes what is there already.
    madvise(pages, bytes - bytes % page, MADV_DONTNEED);
    run.isResident = false;
  }
  borrowed.clear();
  onLoan.clear();
}

void Weights::keep(const Span &span) {
  for (Packed *run : restore(span))
    run->isKept = true;
  kept.insert(span);
}

void Weights::keep(const Datum &datum) {
  for (const Tensor &tensor : tensorsOf(datum))
    if (tensor.numel() > 0)
      keep(tensor.extent());
}

void Weights::keepReadBy(const Plan &plan) {
  for (const auto &group : plan.folded)
    notePacked(group);
  for (const PlanStep &step : plan.steps) {
    for (uint32_t slot : step.slots)
      if (plan.slots[slot].home == Slot::Home::Constant)
        keep(plan.constants[plan.slots[slot].which]);
    if (step.recurrence)
      keepReadBy(*step.recurrence->body);
  }
}

void Weights::adopt(const Plan &plan, const Pattern &result) {
  keepReadBy(plan);
  std::function<void(const Pattern &)> keepReturned = [&](const Pattern &pattern) {
    keep(pattern.constant);
    std::ranges::for_each(pattern.items, keepReturned);
  };
  keepReturned(result);
}

void Weights::notePacked(const std::shared_ptr<const FoldedGroup> &group) {
  // What another group has computed is no constant of a region, so no Loan would restore it.
  if (!group->onlyMoves || !onLoan.contains(group->inputs[0].data) ||
      byteSize(group->inputs[0].dtype) != sizeof(Word))
    return;
  auto [base, limit] = group->inputs[0].extent();
  if (group->outputs[0].numel() * static_cast<int64_t>(sizeof(Word)) < leastBytes ||
      base != group->inputs[0].data ||
      (limit - base) / sizeof(Word) > std::numeric_limits<Word>::max())
    return;
  auto known = coverage.find(group->kernel);
  if (known == coverage.end())
    known = coverage.emplace(group->kernel, findCoverage(*group)).first;
  auto [first, count] = known->second;
  Span span(base + first * sizeof(Word), base + (first + count) * sizeof(Word));
  auto overlaps = [&](const Span &other) {
    return other.first < span.second && span.first < other.second;
  };
  if (count == 0 || std::ranges::any_of(kept, overlaps) || !restore(span).empty())
    return;
  packed[span.first] = {span.second, group};
  borrowed.push_back(span.first);
}

} // namespace fusejit
