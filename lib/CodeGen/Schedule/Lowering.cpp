// Evaluates a group's outputs backwards, at symbolic coordinates.
//
// Loops of equal extent reuse one variable wherever that captures nothing. So the row that a
// softmax sums is the same term as the row that it divides, and later it is computed once.

#include "Lowering.h"

#include "LoopShapes.h"

#include "fusejit/IR/Primitives.h"
#include "fusejit/Support/Check.h"

#include <algorithm>

namespace fusejit::kernel {
namespace {

using Kind = Term::Kind;

/// Past this many pieces, seams are decided by selects and no longer by separate loops.
constexpr size_t mostPieces = 64;

} // namespace

size_t Lowering::SameTerm::operator()(const Term *term) const {
  size_t hash = term->index.hash() + term->value.bits() * 31 + static_cast<size_t>(term->op);
  for (const Term *operand : term->operands)
    hash = hash * 1000003 + operand->id;
  return hash + term->buffer;
}

bool Lowering::SameTerm::operator()(const Term *a, const Term *b) const {
  auto fields = [](const Term *t) {
    return std::tie(t->kind, t->dtype, t->op, t->operands, t->value, t->index, t->buffer, t->bound,
                    t->columns, t->panel);
  };
  return fields(a) == fields(b);
}

Lowering::Lowering(const Graph &group) : group(group) {
  formulas.extents.resize(endItem.id + 1, -1);
  for (const Node *node : group.nodes())
    sites.emplace(node, sites.size());
}

Formulas Lowering::run() {
  // Latest first, so that an output which feeds another can join that one's loops.
  for (size_t i = group.outputs().size(); i-- > 0;) {
    const Value *output = group.outputs()[i];
    auto known = coveringPiece(output);
    Indices strides = output->strides();
    for (Piece &piece : known ? std::vector{*known} : lowerWhole(output, strides)) {
      Address to{static_cast<int>(group.inputs().size() + i),
                 linearize(piece.coordinates, strides)};
      formulas.writes.push_back({piece.term, to, std::move(piece.vars)});
    }
  }
  return std::move(formulas);
}

const Term *Lowering::intern(Term term) {
  for (const Term *operand : term.operands)
    term.free |= operand->free;
  for (Variable variable : term.index.variables()) {
    if (variable.kind == Variable::Kind::Gathered)
      term.operands.push_back(&formulas.terms[variable.id]);
  }
  term.free |= varsOf({term.index});
  if (term.kind == Kind::Scan)
    term.free.set(term.bound[0]);
  else
    term.free &= ~setOf(term.bound);
  if (term.kind == Kind::Contract)
    term.free.set(term.columns);
  if (auto found = interned.find(&term); found != interned.end())
    return *found;
  term.id = static_cast<int>(formulas.terms.size());
  return *interned.insert(&formulas.terms.emplace_back(std::move(term))).first;
}

const Term *Lowering::apply(ScalarOp op, DType dtype, std::vector<const Term *> operands,
                            int site) {
  return intern({.kind = Kind::Apply,
                 .dtype = dtype,
                 .op = op,
                 .operands = std::move(operands),
                 .site = site});
}

VarSet Lowering::varsOf(const Indices &indices) const {
  VarSet vars;
  for (const Index &index : indices)
    for (Variable variable : index.variables()) {
      if (variable.kind == Variable::Kind::Loop)
        vars.set(variable.id);
      else if (variable.kind == Variable::Kind::Gathered)
        vars |= formulas.terms[variable.id].free;
    }
  return vars;
}

Index Lowering::addLoop(std::vector<Var> &vars, const Index &extent, const VarSet &taken) {
  if (extent == 1)
    return 0;
  VarSet busy = taken | setOf(vars);
  auto fits = [&](Var var) { return !busy[var] && formulas.extents[var] == extent; };
  auto near = std::find_if(enclosing.rbegin(), enclosing.rend(), fits);
  Var var = near == enclosing.rend() ? 0 : *near;
  while (var < std::ssize(formulas.extents) && !fits(var))
    ++var;
  if (var == std::ssize(formulas.extents)) {
    require(formulas.extents.size() < maxVars, "a group has few loops");
    formulas.extents.push_back(extent);
  }
  vars.push_back(var);
  return {variableOf(var), extent};
}

Piece Lowering::replaceLoops(const Piece &piece, size_t first, size_t count, const Indices &extents,
                             const VarSet &taken,
                             const std::function<Indices(const Indices &)> &values) {
  std::span<const Var> old = std::span(piece.vars).subspan(first, count);
  Piece result{{piece.vars.begin(), piece.vars.begin() + static_cast<ptrdiff_t>(first)}};
  Indices counters;
  for (const Index &extent : extents)
    counters.push_back(addLoop(result.vars, extent, taken | setOf(piece.vars)));
  result.vars.insert(result.vars.end(), piece.vars.begin() + static_cast<ptrdiff_t>(first + count),
                     piece.vars.end());
  Indices replacements = values(counters);
  for (const Index &coordinate : piece.coordinates)
    result.coordinates.push_back(
        coordinate.substitute([&](Variable variable) -> std::optional<Index> {
          auto found = std::ranges::find(old, variable.id);
          if (variable.kind != Variable::Kind::Loop || found == old.end())
            return std::nullopt;
          return replacements[found - old.begin()];
        }));
  return result;
}

std::vector<const Term *> Lowering::lowerPiece(const Value *value, Piece &piece) {
  enclosing.append_range(piece.vars);
  piece.term = lower(value, piece.coordinates);
  enclosing.resize(enclosing.size() - piece.vars.size());
  return reachableFrom({&piece.term, 1});
}

std::vector<Piece> Lowering::lowerOver(const Value *value, Piece whole, const VarSet &taken,
                                       const Indices *strides) {
  std::vector<Piece> done;
  for (std::vector pending{std::move(whole)}; !pending.empty();) {
    Piece piece = std::move(pending.back());
    pending.pop_back();
    std::vector<const Term *> terms = lowerPiece(value, piece);
    bool maySplit =
        done.size() + pending.size() < mostPieces && formulas.extents.size() < maxVars / 2;
    auto split = maySplit ? findSplit(terms, piece.vars, formulas.extents) : std::nullopt;
    if (!split) {
      done.push_back(mergeLoops(value, std::move(piece), terms, taken, strides));
      continue;
    }
    size_t position = std::ranges::find(piece.vars, split->var) - piece.vars.begin();
    Index extent = formulas.extents[split->var];
    auto add = [&](const Indices &extents, const Indices &steps, const Index &start) {
      pending.push_back(
          replaceLoops(piece, position, 1, extents, taken, [&](const Indices &counters) {
            return Indices{start + linearize(counters, steps)};
          }));
    };
    if (split->kind == Split::Kind::Factor) {
      add({*exactDiv(extent, split->at), split->at}, {split->at, 1}, 0);
    } else {
      add({extent - split->at}, {1}, split->at);
      add({split->at}, {1}, 0);
    }
  }
  return done;
}

Piece Lowering::mergeLoops(const Value *value, Piece piece, std::span<const Term *const> terms,
                           const VarSet &taken, const Indices *strides) {
  Index written = strides ? linearize(piece.coordinates, *strides) : 0;
  auto joinsNext = [&](size_t i) {
    return walksAsOne(written, piece.vars[i], piece.vars[i + 1], formulas.extents) &&
           walksAsOne(terms, piece.vars[i], piece.vars[i + 1], formulas.extents);
  };
  Piece merged = piece;
  for (size_t end = piece.vars.size(), first = 0; end > 1; end = first) {
    Indices extents{formulas.extents[piece.vars[end - 1]]};
    for (first = end - 1; first > 0 && joinsNext(first - 1); --first)
      extents.insert(extents.begin(), formulas.extents[piece.vars[first - 1]]);
    if (extents.size() > 1)
      merged =
          replaceLoops(merged, first, extents.size(), {product(extents)}, taken,
                       [&](const Indices &counter) { return delinearize(counter[0], extents); });
  }
  if (merged.vars == piece.vars)
    return piece;
  // Keep the separate loops if the divisions that merging brings in do not all cancel.
  bool simple = !findSplit(lowerPiece(value, merged), merged.vars, formulas.extents);
  Index position = strides ? linearize(merged.coordinates, *strides) : 0;
  for (Var var : merged.vars)
    simple = simple && position.coefficient(variableOf(var));
  return simple ? merged : piece;
}

std::vector<Piece> Lowering::lowerWhole(const Value *output, const Indices &strides) {
  Piece whole;
  for (const Index &size : output->sizes())
    whole.coordinates.push_back(addLoop(whole.vars, size, {}));
  return lowerOver(output, std::move(whole), {}, &strides);
}

std::optional<Piece> Lowering::coveringPiece(const Value *output) {
  std::vector<const Term *> roots;
  roots.reserve(formulas.writes.size());
  for (const Write &write : formulas.writes)
    roots.push_back(write.term);
  std::vector<const Term *> live = reachableFrom(roots);
  for (const auto &[coordinates, term] : lowered[output]) {
    Piece piece{{}, coordinates, term};
    Index rest = linearize(coordinates, output->strides());
    Index covered = 1;
    for (bool grew = true; grew;) {
      grew = false;
      for (Variable variable : rest.variables())
        if (variable.kind == Variable::Kind::Loop && rest.coefficient(variable) == covered) {
          piece.vars.insert(piece.vars.begin(), variable.id);
          rest = rest.substitute(variable, 0);
          covered = covered * formulas.extents[variable.id];
          grew = true;
        }
    }
    if (rest == 0 && covered == product(output->sizes()) && std::ranges::contains(live, term))
      return piece;
  }
  return std::nullopt;
}

const Term *Lowering::lower(const Value *value, const Indices &at) {
  for (const auto &[coordinates, term] : lowered[value])
    if (coordinates == at)
      return term;
  const Term *term = lowerAfresh(value, at);
  lowered[value].emplace_back(at, term);
  return term;
}

const Term *Lowering::lowerBroadcast(const Value *value, const Indices &at) {
  return lower(value, broadcastCoordinates(at, value->sizes()));
}

const Term *Lowering::lowerAfresh(const Value *value, const Indices &at) {
  const Node &node = *value->node();
  DType dtype = value->dtype();
  if (&node == group.block().paramNode())
    return intern({.kind = Kind::Load,
                   .dtype = dtype,
                   .index = linearize(at, value->strides()),
                   .buffer = static_cast<int>(value->index())});
  if (auto scalar = scalarOf(value))
    return intern({.kind = Kind::Constant, .dtype = dtype, .value = *scalar});
  require(primitiveOf(node).has_value(), "a group holds primitives and scalar constants");
  switch (*primitiveOf(node)) {
  case Primitive::Map: {
    std::vector<const Term *> operands;
    for (const Value *input : node.inputs())
      operands.push_back(lowerBroadcast(input, at));
    ScalarOp op = *mapOpOf(node);
    return op == ScalarOp::Copy ? operands[0]
                                : apply(op, dtype, std::move(operands), sites.at(&node));
  }
  case Primitive::Index:
    return intern(
        {.kind = Kind::Position, .dtype = dtype, .index = applyMap(node.indices("value"), at)[0]});
  case Primitive::View:
  case Primitive::Gather: {
    Indices gathered;
    for (const Value *index : std::span(node.inputs()).subspan(1))
      gathered.emplace_back(Variable{Variable::Kind::Gathered, lowerBroadcast(index, at)->id});
    return lower(node.input(0), applyMap(node.indices("map"), at, gathered));
  }
  case Primitive::Concat:
    return lowerConcat(node, at);
  case Primitive::Reduce:
    return lowerReduce(node, at);
  case Primitive::Scan: {
    auto along = at[node.integer("dim")].asVariable();
    require(along.has_value(), "a scan is read in its own order");
    return intern({.kind = Kind::Scan,
                   .dtype = dtype,
                   .op = combinerOf(node),
                   .operands = {lower(node.input(0), at)},
                   .bound = {along->id}});
  }
  default:
    return lowerMatmul(node, at);
  }
}

const Term *Lowering::lowerConcat(const Node &node, Indices at) {
  size_t dim = node.integer("dim");
  Index position = at[dim];
  Index end = node.output()->sizes()[dim];
  const Term *later = nullptr;
  for (size_t i = node.inputs().size(); i-- > 0;) {
    const Index &size = node.input(i)->sizes()[dim];
    Index past = position - end;
    end = end - size;
    if (provablyNonNegative(past) || provablyNonNegative(end - position - 1))
      continue;
    at[dim] = size == 1 ? 0 : min(max(position - end, 0), size - 1);
    const Term *own = lower(node.input(i), at);
    later = !later ? own
                   : apply(ScalarOp::Select, own->dtype,
                           {intern({.kind = Kind::Seam, .dtype = DType::Bool, .index = past}), own,
                            later});
  }
  // Only loops that never run reach no piece.
  return later ? later
               : intern({.kind = Kind::Constant,
                         .dtype = node.output()->dtype(),
                         .value = Scalar::fromInt(0, node.output()->dtype())});
}

const Term *Lowering::reduce(ScalarOp op, const Term *term, std::vector<Var> vars) {
  if (vars.empty())
    return term;
  return intern({.kind = Kind::Reduce,
                 .dtype = term->dtype,
                 .op = op,
                 .operands = {term},
                 .bound = std::move(vars)});
}

const Term *Lowering::lowerReduce(const Node &node, const Indices &at) {
  VarSet taken = varsOf(at);
  Piece whole{{}, at};
  for (const Index &dim : node.indices("dims"))
    whole.coordinates[dim.constant()] =
        addLoop(whole.vars, node.input(0)->sizes()[dim.constant()], taken);
  ScalarOp op = combinerOf(node);
  const Term *total = nullptr;
  for (Piece &piece : lowerOver(node.input(0), std::move(whole), taken, nullptr)) {
    const Term *part = reduce(op, piece.term, std::move(piece.vars));
    total = total ? apply(op, part->dtype, {total, part}) : part;
  }
  return total;
}

Formulas lowerGroup(const Graph &group) { return Lowering(group).run(); }

} // namespace fusejit::kernel
