// Einstein sums: their equations, and the dtypes and strides that PyTorch gives their results.

#include "Contraction.h"
#include "fusejit/Ops/Strides.h"

#include <cctype>
#include <ranges>

namespace fusejit {
namespace {

/// An ellipsis stands for `hidden` dimensions.
Labels parseLabels(std::string_view text, int hidden) {
  Labels labels;
  for (size_t i = 0; i < text.size(); ++i) {
    if (i == text.find("...")) {
      for (int label = -hidden; label < 0; ++label)
        labels.push_back(label);
      i += 2;
    } else if (std::isalpha(static_cast<unsigned char>(text[i]))) {
      labels.push_back(text[i]);
    } else {
      fail("the subscripts '{}' must be letters, and at most one ellipsis", text);
    }
  }
  return labels;
}

struct Subscripts {
  std::vector<Labels> inputs;
  Labels output;
};

Subscripts parseEquation(std::string equation, const std::vector<Expr> &tensors) {
  std::erase(equation, ' ');
  size_t arrow = equation.find("->");
  std::string_view rest = std::string_view(equation).substr(0, arrow);
  if (std::ranges::count(rest, ',') + 1 != std::ssize(tensors))
    fail("the equation '{}' is not for {} operands", equation, tensors.size());
  std::vector<Labels> inputs;
  Labels all;
  for (Expr tensor : tensors) {
    std::string_view own = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(rest.size(), own.size() + 1));
    inputs.push_back(
        parseLabels(own, static_cast<int>(tensor.rank()) + 3 - static_cast<int>(own.size())));
    if (inputs.back().size() != tensor.rank())
      fail("the subscripts '{}' do not match {}", own, tensor.describe());
    all = joined(all, inputs.back());
  }
  std::ranges::sort(all);
  int hidden = all.empty() ? 0 : std::max(0, -all[0]);
  Labels output =
      parseLabels(arrow == std::string::npos ? "..." : equation.substr(arrow + 2), hidden);
  for (int label : all)
    if (arrow == std::string::npos && label > 0 && std::ranges::count(all, label) == 1)
      output.push_back(label);
  for (int label : output)
    if (!holds(all, label) || std::ranges::count(output, label) > 1)
      fail("an output subscript of '{}' repeats, or belongs to no operand", equation);
  return {inputs, output};
}

Expr einsum(const std::string &equation, const std::vector<Expr> &tensors) {
  auto [inputs, output] = parseEquation(equation, tensors);
  return contractAll(tensors, inputs, output);
}

/// How PyTorch splits an einsum into sums and products, which decides its dtype and its strides.
class TorchSteps {
public:
  TorchSteps(const Subscripts &subscripts, const std::vector<Abstract> &operands,
             Assumptions &assumptions)
      : inputs(subscripts.inputs), output(subscripts.output), operands(operands),
        assumptions(assumptions) {}

  /// Whether the operand is summed over some label before any product.
  bool sumsWithin(size_t operand) const {
    return std::ranges::any_of(inputs[operand], [&](int label) {
      return !holds(output, label) &&
             (inputs.size() == 1 || spanning(label) == std::vector{operand});
    });
  }

  /// The last step is a batched product if it contracts a label, and otherwise a pointwise one.
  std::vector<size_t> orderOfResult(const Indices &sizes) const {
    if (std::ranges::any_of(inputs.back(), [&](int label) { return isContractedLast(label); }))
      return orderOfBatchedProduct();
    std::vector<StridedSizes> factors;
    factors.reserve(inputs.size());
    for (size_t operand = 0; operand < inputs.size(); ++operand)
      factors.push_back(factorOf(operand));
    return pointwiseOrder(assumptions, sizes, factors);
  }

private:
  enum Role : uint8_t { Batch, Left, Right };

  /// The operands that have the label at a size other than 1.
  std::vector<size_t> spanning(int label) const {
    std::vector<size_t> found;
    for (size_t i = 0; i < inputs.size(); ++i)
      if (size_t dim = std::ranges::find(inputs[i], label) - inputs[i].begin();
          dim < inputs[i].size() &&
          !assumptions.equal(operands[i].get<TensorObject>().sizes()[dim], 1))
        found.push_back(i);
    return found;
  }

  Role roleOf(int label) const {
    std::vector<size_t> found = spanning(label);
    bool isRight = found.empty() || found.back() == inputs.size() - 1;
    return !isRight ? Left : found.size() > 1 ? Batch : Right;
  }

  bool isContractedLast(int label) const { return !holds(output, label) && roleOf(label) == Batch; }

  /// The sides swap if all of the right one comes first. What is summed earlier counts as its end.
  std::vector<size_t> orderOfBatchedProduct() const {
    std::vector<Role> roles;
    roles.reserve(output.size());
    for (int label : output)
      roles.push_back(roleOf(label));
    bool swaps = std::find(std::ranges::find(roles, Left), roles.end(), Right) == roles.end();
    for (int label : std::views::join(inputs))
      swaps &= holds(output, label) || isContractedLast(label);
    std::vector<size_t> order = rowMajor(output.size());
    std::ranges::stable_sort(order, {}, [&](size_t dim) {
      return swaps && roles[dim] == Left ? Right + 1 : roles[dim];
    });
    return order;
  }

  StridedSizes factorOf(size_t operand) const {
    const auto &x = operands[operand].get<TensorObject>();
    Indices sizes(output.size(), 1);
    Indices strides(output.size(), 0);
    for (size_t dim = 0; dim < inputs[operand].size(); ++dim)
      if (size_t at = std::ranges::find(output, inputs[operand][dim]) - output.begin();
          at < output.size()) {
        sizes[at] = x.sizes()[dim];
        strides[at] = strides[at] + x.layout().strides[dim];
      }
    return {sizes, sumsWithin(operand) ? contiguousStrides(sizes) : strides};
  }

  const std::vector<Labels> &inputs;
  const Labels &output;
  const std::vector<Abstract> &operands;
  Assumptions &assumptions;
};

/// As in PyTorch, summing within one operand makes integers int64, and a lone operand that is only
/// rearranged is viewed.
Abstract torchEinsum(Builder &builder, const std::string &equation,
                     const std::vector<Abstract> &operands) {
  std::vector<Expr> tensors;
  tensors.reserve(operands.size());
  for (const Abstract &operand : operands)
    tensors.push_back(FromAbstract<Expr>::convert(operand, builder));
  Subscripts subscripts = parseEquation(equation, tensors);
  TorchSteps steps(subscripts, operands, builder.assumptions);
  for (size_t i = 0; i < tensors.size(); ++i)
    if (!isFloat(tensors[i].dtype()) && steps.sumsWithin(i))
      tensors[i] = cast(tensors[i], DType::Int64);
  TensorObject result(contractAll(tensors, subscripts.inputs, subscripts.output));
  if (tensors.size() == 1 && !steps.sumsWithin(0))
    result.tryViewOf(operands[0].get<TensorObject>());
  else if (builder.guardsSharing)
    result.layOut(steps.orderOfResult(result.sizes()));
  return result;
}

} // namespace

void defineEinsum(OpRegistry &ops) {
  ops.define("aten::einsum(str equation, Tensor[] tensors, *, int[]? path=None) -> Tensor(lone)",
             torchEinsum);
  ops.define("onnx::Einsum(str equation, Tensor[] tensors) -> Tensor", einsum);
  ops.define("aten::bilinear(Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None) "
             "-> Tensor",
             [](Expr a, Expr b, Expr weight, MaybeExpr bias) {
               Expr result = einsum("...i,oij,...j->...o", {a, weight, b});
               return bias ? applyTensorOp("aten::add", result, {*bias}) : result;
             });
}

} // namespace fusejit
