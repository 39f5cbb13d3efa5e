#include "fusejit/Ops/TensorObject.h"

#include "Aliasing.h"
#include "fusejit/Ops/Strides.h"

#include "fusejit/Ops/Arithmetic.h"
#include "fusejit/Ops/NeedsRuntime.h"
#include "fusejit/Ops/Views.h"
#include "fusejit/Support/Check.h"

#include <algorithm>
#include <utility>

namespace fusejit {
namespace {

/// A pure update copies the whole tensor. That is cheaper than ending the region only up to here.
constexpr int64_t mostElementsCopied = 1 << 14;

/// The positions start, start + step, ... along one dimension.
struct Run {
  Index start, length = 1;
  int64_t step = 1;
};

/// `base`, with `values` in the box that `runs` describe from `dim` on.
Expr embed(Expr base, Expr values, std::span<const Run> runs, size_t dim) {
  if (dim == runs.size())
    return values;
  const auto &[start, length, step] = runs[dim];
  Expr part = embed(slice(base, dim, start, length, step), values, runs, dim + 1);
  if (step == 1)
    return concat({slice(base, dim, 0, start), part,
                   slice(base, dim, start + length, base.size(dim) - start - length)},
                  dim);
  Indices indexMap = coordinatesOf(base.sizes());
  Index distance = indexMap[dim] - start;
  indexMap[dim] = min(max(floorDiv(distance, step), 0), length - 1);
  Expr missed = base.builder->index(distance - indexMap[dim] * step, base.sizes());
  return where(equal(missed, 0), view(part, base.sizes(), indexMap), base);
}

/// `base`, with `values` in place of the elements that `step` reads.
Expr scatter(Expr base, const ViewStep &step, Expr values) {
  auto dense = stridedLayoutOf(step.sizes, step.map, contiguousStrides(base.sizes()));
  if (dense && isContiguous(step.sizes, dense->strides) &&
      base.assumptions().equal(product(step.sizes), product(base.sizes())))
    return reshape(values, base.sizes());
  std::vector<Run> runs(base.rank());
  Indices sizes(base.rank(), 1);
  std::vector<std::optional<size_t>> sources(step.sizes.size());
  for (size_t dim = 0; dim < base.rank(); ++dim) {
    runs[dim].start = step.map[dim];
    for (Variable variable : step.map[dim].variables()) {
      if (variable.isSymbol())
        continue;
      auto stride = step.map[dim].coefficient(variable);
      if (!stride || !stride->isConstant() || stride->constant() < 1 || sizes[dim] != 1 ||
          sources[variable.id])
        throw NeedsRuntime{NeedsRuntime::Reason::WritesElements};
      sources[variable.id] = dim;
      sizes[dim] = step.sizes[variable.id];
      runs[dim] = {step.map[dim].substitute(variable, 0), sizes[dim], stride->constant()};
    }
  }
  Indices coordinates = coordinatesOf(sizes);
  Indices inverse;
  for (size_t dim = 0; dim < sources.size(); ++dim) {
    // Whether a write through a broadcast is an error depends on the final strides.
    if (!sources[dim] && !base.assumptions().equal(step.sizes[dim], 1))
      throw NeedsRuntime{NeedsRuntime::Reason::WritesElements};
    inverse.push_back(sources[dim] ? coordinates[*sources[dim]] : 0);
  }
  return embed(base, view(values, sizes, inverse), runs, 0);
}

/// `base`, with `values` in place of the elements that `steps` lead to.
Expr scatter(Expr base, const std::vector<ViewStep> &steps, Expr values) {
  std::vector<Expr> levels{base};
  for (const ViewStep &step : steps)
    levels.push_back(view(levels.back(), step.sizes, step.map));
  for (size_t level = steps.size(); level-- > 0;)
    values = withSizes(scatter(levels[level], steps[level], values), levels[level].sizes());
  return values;
}

/// Each view copies the steps of its base. Short paths stay as they are, since a write is easier to
/// carry back through each step alone.
void shorten(std::vector<ViewStep> &steps) {
  constexpr size_t mostStepsKeptApart = 16;
  while (steps.size() > mostStepsKeptApart) {
    ViewStep both{steps.back().sizes,
                  applyMap(steps.end()[-2].map,
                           applyMap(steps.back().map, coordinatesOf(steps.back().sizes)))};
    if (std::ranges::any_of(both.map,
                            [](const Index &at) { return at.complexity() > mostComplexIndex; }))
      return;
    steps.pop_back();
    steps.back() = std::move(both);
  }
}

} // namespace

Expr replaceViewed(Expr base, Expr viewed, Expr values) {
  if (base.assumptions().equal(product(viewed.sizes()), 0))
    return base;
  return scatter(base, base.builder->viewsBetween(base.value, viewed.value).value(), values);
}

TensorObject::TensorObject(Expr contents, Origin origin, size_t argument) {
  contents.isNumber = false;
  auto memory =
      std::make_shared<Memory>(Memory{contents, origin, argument, rowMajor(contents.rank())});
  Indices strides =
      origin == Origin::Computed ? contiguousStrides(contents.sizes()) : contents.value->strides();
  state = std::make_shared<State>(
      State{.memory = memory, .layout = {0, std::move(strides)}, .contents = contents});
}

TensorObject TensorObject::whole() const {
  TensorObject all(memory().contents, memory().origin);
  all.state->memory = state->memory;
  all.state->writesSeen = memory().writes;
  if (memory().origin == Origin::Computed)
    all.layOut(memory().order);
  return all;
}

const Indices &TensorObject::sizes() const { return state->contents.sizes(); }

Expr TensorObject::read() const {
  if (std::exchange(state->writesSeen, memory().writes) != memory().writes) {
    state->contents = memory().contents;
    for (const ViewStep &step : state->steps)
      state->contents = view(state->contents, step.sizes, step.map);
  }
  return state->contents;
}

void TensorObject::write(Expr values) const {
  Assumptions &assumptions = values.assumptions();
  values.isNumber = false;
  if (values.value == read().value || assumptions.equal(product(sizes()), 0))
    return;
  if (memory().origin == Origin::Weight || memory().origin == Origin::Literal)
    fail("a constant of the model cannot be changed in place");
  int64_t untouched = assumptions.hint(product(memory().contents.sizes()) - product(sizes()));
  if (memory().origin == Origin::Argument || untouched > mostElementsCopied)
    throw NeedsRuntime{NeedsRuntime::Reason::WritesElements};
  state->memory->contents = scatter(memory().contents, state->steps, values);
  state->contents = values;
  state->writesSeen = ++state->memory->writes;
}

void TensorObject::tryViewOf(const TensorObject &base) const {
  auto steps = state->contents.builder->viewsBetween(base.read().value, state->contents.value);
  if (!steps)
    return;
  Builder &builder = *state->contents.builder;
  StridedLayout layout = base.layout();
  const Indices *sizes = &base.sizes();
  for (const ViewStep &step : *steps) {
    auto next = stridedLayoutOf(step.sizes, step.map, layout.strides);
    // Only a reshape divides. With these values of the symbols, it may need no copy after all.
    if (!next && builder.guardsSharing)
      if (auto strides = reshapedStrides(builder.assumptions, *sizes, layout.strides, step.sizes))
        next = {0, *strides};
    if (!next)
      return;
    sizes = &step.sizes;
    layout = {layout.offset + next->offset, next->strides};
  }
  steps->insert(steps->begin(), base.state->steps.begin(), base.state->steps.end());
  shorten(*steps);
  *state = {base.state->memory, std::move(*steps),   std::move(layout), true,
            state->contents,    base.memory().writes};
}

void TensorObject::layOut(const std::vector<size_t> &order) const {
  state->memory->order = order;
  state->layout.strides = denseStrides(sizes(), order);
}

void TensorObject::become(const TensorObject &view) const {
  if (identity() == view.identity())
    return;
  if (!isView() && memory().origin != Origin::Computed)
    throw NeedsRuntime{NeedsRuntime::Reason::WritesLayout};
  *state = *view.state;
}

bool TensorObject::isDense(const std::vector<size_t> &order) const {
  Indices dense = denseStrides(sizes(), order);
  return std::ranges::all_of(order, [&](size_t dim) {
    const Index &stride = layout().strides[dim];
    Builder &builder = *state->contents.builder;
    return sizes()[dim] == 1 || stride == dense[dim] ||
           (builder.guardsSharing && (builder.assumptions.equal(sizes()[dim], 1) ||
                                      builder.assumptions.equal(stride, dense[dim])));
  });
}

} // namespace fusejit
