#include "fusejit/IR/Primitives.h"

#include "fusejit/Support/Check.h"

#include <algorithm>
#include <array>

namespace fusejit {
namespace {

/// In the order of Primitive. A Map goes by the name of its operation.
constexpr auto primitiveNames = std::to_array<std::string_view>(
    {"", "index", "view", "gather", "concat", "reduce", "scan", "matmul"});

struct Meaning {
  Primitive primitive;
  std::optional<ScalarOp> op;
};

const Meaning *meaningOf(const Node &node) {
  static const auto meanings = [] {
    std::unordered_map<std::string, Meaning> table;
    for (size_t i = 1; i < primitiveNames.size(); ++i)
      table[kindOf(static_cast<Primitive>(i))] = {static_cast<Primitive>(i), std::nullopt};
    for (int i = 0; i <= static_cast<int>(ScalarOp::CheckIndex); ++i)
      table[kindOf(static_cast<ScalarOp>(i))] = {Primitive::Map, static_cast<ScalarOp>(i)};
    return table;
  }();
  auto found = meanings.find(node.kind());
  return found == meanings.end() ? nullptr : &found->second;
}

} // namespace

std::optional<Primitive> primitiveOf(const Node &node) {
  const Meaning *meaning = meaningOf(node);
  return meaning ? std::optional(meaning->primitive) : std::nullopt;
}

std::optional<ScalarOp> mapOpOf(const Node &node) {
  const Meaning *meaning = meaningOf(node);
  return meaning ? meaning->op : std::nullopt;
}

ScalarOp combinerOf(const Node &node) {
  auto op = parseScalarOp(node.string("op"));
  require(op.has_value(), "a reduction names a known combiner");
  return *op;
}

bool isPrimitive(const Value *value, Primitive primitive) {
  return primitiveOf(*value->node()) == primitive;
}

std::string kindOf(Primitive primitive) {
  return fmt::format("fj::{}", primitiveNames[static_cast<size_t>(primitive)]);
}

std::string kindOf(ScalarOp op) { return fmt::format("fj::{}", info(op).name); }

bool usesSymbols(const Node &primitive) {
  auto symbolic = [](const Indices &indices) {
    return std::ranges::any_of(indices, [](const Index &index) {
      return !index.isConstant() && std::ranges::any_of(index.variables(), &Variable::isSymbol);
    });
  };
  return symbolic(primitive.output()->sizes()) ||
         std::ranges::any_of(primitive.attributes(), [&](const auto &attribute) {
           const auto *indices = std::get_if<Indices>(&attribute.second);
           return indices && symbolic(*indices);
         });
}

Value *baseOf(Value *value) {
  while (isPrimitive(value, Primitive::View))
    value = value->node()->input(0);
  return value;
}

const Tensor *tensorOf(const Value *value) {
  const Datum *datum = constantOf(value);
  return datum ? datum->getIf<Tensor>() : nullptr;
}

std::optional<Scalar> scalarOf(const Value *value) {
  const Tensor *tensor = tensorOf(value);
  return tensor && tensor->rank() == 0 ? std::optional(tensor->at(0)) : std::nullopt;
}

Indices coordinatesOf(const Indices &sizes) {
  Indices coordinates;
  for (const Index &size : sizes) {
    Variable variable{Variable::Kind::Coordinate, static_cast<int>(coordinates.size())};
    coordinates.push_back(size == 1 ? Index(0) : Index(variable, size));
  }
  return coordinates;
}

Indices applyMap(const Indices &map, const Indices &coordinates, const Indices &gathered) {
  auto replacement = [&](Variable variable) -> std::optional<Index> {
    auto id = static_cast<size_t>(variable.id);
    if (variable.kind == Variable::Kind::Coordinate && id < coordinates.size())
      return coordinates[id];
    if (variable.kind == Variable::Kind::Gathered && id < gathered.size())
      return gathered[id];
    return std::nullopt;
  };
  Indices result;
  result.reserve(map.size());
  for (const Index &index : map) {
    auto variable = index.asVariable();
    result.push_back(variable ? replacement(*variable).value_or(index)
                              : cancelDivisions(index.substitute(replacement)));
  }
  return result;
}

Indices broadcastCoordinates(const Indices &coordinates, const Indices &sizes) {
  Indices result(coordinates.end() - static_cast<ptrdiff_t>(sizes.size()), coordinates.end());
  for (size_t dim = 0; dim < sizes.size(); ++dim)
    if (sizes[dim] == 1)
      result[dim] = 0;
  return result;
}

std::optional<Indices> broadcastSizes(const Indices &a, const Indices &b) {
  if (a.size() < b.size())
    return broadcastSizes(b, a);
  Indices result = a;
  for (size_t dim = 0; dim < b.size(); ++dim) {
    Index &size = result[a.size() - b.size() + dim];
    if (size == 1)
      size = b[dim];
    else if (b[dim] != 1 && b[dim] != size)
      return std::nullopt;
  }
  return result;
}

std::optional<StridedLayout> stridedLayoutOf(const Node &view, const Indices &strides) {
  return stridedLayoutOf(view.output()->sizes(), view.indices("map"), strides);
}

std::optional<StridedLayout> stridedLayoutOf(const Indices &sizes, const Indices &map,
                                             const Indices &strides) {
  Indices coordinates = coordinatesOf(sizes);
  StridedLayout layout{linearize(applyMap(map, coordinates), strides), {}};
  for (const Index &coordinate : coordinates) {
    auto variable = coordinate.asVariable();
    auto stride = variable ? layout.offset.coefficient(*variable) : 0;
    if (!stride || !std::ranges::all_of(stride->variables(), &Variable::isSymbol))
      return std::nullopt;
    layout.offset = layout.offset - *stride * coordinate;
    layout.strides.push_back(*stride);
  }
  return layout;
}

bool isContiguous(const Indices &sizes, const Indices &strides) {
  Indices dense = contiguousStrides(sizes);
  for (size_t dim = 0; dim < sizes.size(); ++dim)
    if (sizes[dim] != 1 && strides[dim] != dense[dim])
      return false;
  return true;
}

bool isReshape(const Node &view) {
  const Indices &from = view.input(0)->sizes();
  const Indices &to = view.output()->sizes();
  if (product(from) != product(to))
    return false;
  auto layout = stridedLayoutOf(view, contiguousStrides(from));
  return layout && layout->offset == 0 && isContiguous(to, layout->strides);
}

} // namespace fusejit
