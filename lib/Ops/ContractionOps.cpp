// Sums of products over labelled dimensions, and the ops that are special cases of them.

#include "Contraction.h"

#include <algorithm>
#include <numeric>

namespace fusejit {
namespace {

using Dimensions = std::vector<int64_t>;

/// A tensor whose dimensions go by distinct labels.
struct Term {
  Expr tensor;
  Labels labels;

  /// A label that repeats takes the diagonal.
  static Term of(Expr x, const Labels &given) {
    Term term{x};
    Indices sizes;
    for (size_t dim = 0; dim < given.size(); ++dim)
      if (!holds(term.labels, given[dim])) {
        term.labels.push_back(given[dim]);
        sizes.push_back(x.size(dim));
      }
    Indices indexMap;
    for (size_t dim = 0; dim < given.size(); ++dim) {
      if (!x.assumptions().equal(x.size(dim), sizes[term.dimOf(given[dim])]))
        fail("a subscript repeats for dimensions of {} that differ in size", x.describe());
      indexMap.push_back(coordinatesOf(sizes)[term.dimOf(given[dim])]);
    }
    term.tensor = view(x, sizes, indexMap);
    return term;
  }

  size_t dimOf(int label) const { return std::ranges::find(labels, label) - labels.begin(); }

  Indices sizesOf(const Labels &some) const {
    Indices sizes;
    for (int label : some)
      sizes.push_back(holds(labels, label) ? tensor.size(dimOf(label)) : 1);
    return sizes;
  }

  /// With its dimensions in that order, and size 1 for a label that it lacks.
  Expr arranged(const Labels &order) const {
    Indices sizes = sizesOf(order);
    Indices at = coordinatesOf(sizes);
    Indices indexMap;
    for (int label : labels)
      indexMap.push_back(at[std::ranges::find(order, label) - order.begin()]);
    return view(tensor, sizes, indexMap);
  }

  Term summedExcept(const Labels &needed) const {
    Labels kept;
    std::vector<size_t> dims;
    for (int label : labels)
      holds(needed, label) ? kept.push_back(label) : dims.push_back(dimOf(label));
    ScalarOp sum = tensor.dtype() == DType::Bool ? ScalarOp::Or : ScalarOp::Add;
    return {squeeze(reduce(sum, tensor, dims), dims), kept};
  }
};

/// Multiplies two terms, and sums over the labels that nothing later needs.
Term contract(Term a, Term b, const Labels &needed) {
  Assumptions &assumptions = a.tensor.assumptions();
  Labels inner;
  for (int label : a.labels) {
    if (!holds(b.labels, label) || holds(needed, label))
      continue;
    Index left = a.sizesOf({label})[0];
    Index right = b.sizesOf({label})[0];
    if (assumptions.equal(left, right))
      inner.push_back(label);
    else if (!assumptions.equal(left, 1) && !assumptions.equal(right, 1))
      fail("cannot contract {} with {}", a.tensor.describe(), b.tensor.describe());
  }
  a = a.summedExcept(joined(needed, inner));
  b = b.summedExcept(joined(needed, inner));
  Labels batch;
  Labels rows;
  Labels columns;
  for (int label : a.labels)
    if (!holds(inner, label))
      (holds(b.labels, label) ? batch : rows).push_back(label);
  std::ranges::copy_if(b.labels, std::back_inserter(columns),
                       [&](int label) { return !holds(a.labels, label); });
  Labels labels = joined(joined(batch, rows), columns);
  if (inner.empty() || a.tensor.dtype() == DType::Bool) {
    Labels all = joined(labels, inner);
    return Term{multiply(a.arranged(all), b.arranged(all)), all}.summedExcept(labels);
  }
  auto matrices = [&](const Term &term, const Labels &down, const Labels &across) {
    Indices sizes = term.sizesOf(batch);
    sizes.insert(sizes.end(), {product(term.sizesOf(down)), product(term.sizesOf(across))});
    return reshape(term.arranged(joined(joined(batch, down), across)), sizes);
  };
  Expr result = matmul(matrices(a, rows, inner), matrices(b, inner, columns));
  Indices sizes(result.sizes().begin(), result.sizes().end() - 2);
  for (const Indices &more : {a.sizesOf(rows), b.sizesOf(columns)})
    sizes.append_range(more);
  return {reshape(result, sizes), labels};
}

} // namespace

Expr contractAll(const std::vector<Expr> &tensors, const std::vector<Labels> &inputs,
                 const Labels &output) {
  DType dtype = tensors[0].dtype();
  for (Expr tensor : tensors)
    dtype = promoteTypes(dtype, tensor.dtype());
  std::vector<Term> terms;
  terms.reserve(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i)
    terms.push_back(Term::of(operandAs(tensors[i], dtype), inputs[i]));
  auto neededBeside = [&](size_t other) {
    Labels needed = output;
    for (size_t i = 1; i < terms.size(); ++i)
      needed = i == other ? needed : joined(needed, terms[i].labels);
    return needed;
  };
  auto resultSize = [&](size_t other) {
    double size = 1;
    Labels needed = neededBeside(other);
    for (const Term *term : {terms.data(), &terms[other]})
      for (int label : term->labels)
        if (std::erase(needed, label) > 0)
          size *= static_cast<double>(term->tensor.assumptions().hint(term->sizesOf({label})[0]));
    return size;
  };
  while (terms.size() > 1) {
    size_t best = 1;
    for (size_t other = 2; other < terms.size(); ++other)
      best = resultSize(other) < resultSize(best) ? other : best;
    terms[0] = contract(terms[0], terms[best], neededBeside(best));
    terms.erase(terms.begin() + static_cast<ptrdiff_t>(best));
  }
  return cast(terms[0].summedExcept(output).arranged(output), dtype);
}

namespace {

Expr tensordot(Expr a, Expr b, const Dimensions &left, const Dimensions &right) {
  if (left.size() != right.size() || a.dtype() != b.dtype() ||
      (!left.empty() && (a.rank() == 0 || b.rank() == 0)))
    fail("cannot contract {} dimensions of {} with {} of {}", left.size(), a.describe(),
         right.size(), b.describe());
  std::vector<Labels> inputs(2);
  Labels output;
  for (size_t dim = 0; dim < a.rank() + b.rank(); ++dim)
    inputs[dim >= a.rank()].push_back(output.emplace_back(dim));
  std::vector<size_t> from = wrapDims(left, a.rank());
  std::vector<size_t> to = wrapDims(right, b.rank());
  for (size_t i = 0; i < from.size(); ++i) {
    std::erase(output, inputs[0][from[i]]);
    std::erase(output, inputs[1][to[i]]);
    inputs[1][to[i]] = inputs[0][from[i]];
  }
  return contractAll({a, b}, inputs, output);
}

/// Each tensor lacks some of the dimensions that all three share.
Expr trilinear(Expr a, Expr b, Expr c, const Dimensions &lackedByA, const Dimensions &lackedByB,
               const Dimensions &lackedByC, const Dimensions &summed) {
  size_t rank = a.rank() + lackedByA.size();
  if (b.rank() + lackedByB.size() != rank || c.rank() + lackedByC.size() != rank)
    fail("{}, {} and {} do not expand to one rank", a.describe(), b.describe(), c.describe());
  auto without = [&](const Dimensions &dims) {
    Labels labels(rank);
    std::ranges::iota(labels, 0);
    for (size_t dim : wrapDims(dims, rank))
      std::erase(labels, dim);
    return labels;
  };
  return contractAll({a, b, c}, {without(lackedByA), without(lackedByB), without(lackedByC)},
                     without(summed));
}

Expr kronecker(Expr a, Expr b) {
  while (a.rank() != b.rank())
    (a.rank() < b.rank() ? a : b) = unsqueeze(a.rank() < b.rank() ? a : b, 0);
  std::vector<Abstract> counts(a.sizes().begin(), a.sizes().end());
  for (size_t dim = 0; dim < a.rank(); ++dim)
    a = repeatEach(a, dim, b.size(dim));
  return multiply(a, applyTensorOp("aten::repeat", b, {tupleOf(counts)}));
}

Expr cross(Expr a, Expr b, int64_t dim) {
  size_t at = existingDim(a, dim);
  if (a.rank() != b.rank() || a.dtype() != b.dtype() || !a.assumptions().equal(a.size(at), 3) ||
      !a.assumptions().equal(b.size(at), 3))
    fail("{} and {} are no vectors of three along dimension {}", a.describe(), b.describe(), dim);
  auto turned = [&](Expr x, int64_t by) {
    return widen(applyTensorOp("aten::roll", x, {Index(-by), Index(dim)}));
  };
  return cast(turned(a, 1) * turned(b, 2) - turned(a, 2) * turned(b, 1), a.dtype());
}

} // namespace

void defineContractionOps(OpRegistry &ops) {
  defineEinsum(ops);
  ops.define("aten::_trilinear(Tensor i1, Tensor i2, Tensor i3, int[] expand1, int[] expand2, "
             "int[] expand3, int[] sumdim, int unroll_dim=1) -> Tensor",
             trilinear);
  ops.define("aten::linalg_vecdot(Tensor x, Tensor y, *, int dim=-1) -> Tensor", [](Expr x, Expr y,
                                                                                    int64_t dim) {
    return cast(applyTensorOp("aten::sum", multiply(widen(x), widen(y)), {tupleOf({dim})}),
                x.dtype());
  });
  ops.define("aten::kron(Tensor self, Tensor other) -> Tensor", kronecker);
  ops.define(
      "aten::tensordot(Tensor self, Tensor other, int[] dims_self, int[] dims_other) -> Tensor",
      tensordot);
  ops.define("aten::inner(Tensor self, Tensor other) -> Tensor", [](Expr a, Expr b) {
    if (a.rank() == 0 || b.rank() == 0)
      return multiply(a, b);
    if (!a.assumptions().equal(a.sizes().back(), b.sizes().back()))
      fail("the last dimensions of {} and {} differ", a.describe(), b.describe());
    return tensordot(a, b, {-1}, {-1});
  });
  ops.define("aten::trace(Tensor self) -> Tensor", [](Expr self) {
    if (self.rank() != 2)
      fail("expected a matrix, but got {}", self.describe());
    return applyTensorOp("aten::sum", applyTensorOp("aten::diagonal", self));
  });
  ops.define("aten::linalg_cross(Tensor self, Tensor other, *, int dim=-1) -> Tensor", cross);
  ops.define("aten::cross(Tensor self, Tensor other, int? dim=None) -> Tensor",
             [](Expr a, Expr b, std::optional<int64_t> dim) {
               auto isThree = [&](const Index &size) { return a.assumptions().equal(size, 3); };
               return cross(
                   a, b, dim ? *dim : std::ranges::find_if(a.sizes(), isThree) - a.sizes().begin());
             });
}

} // namespace fusejit
