#include "Boundary.h"

#include "fusejit/IR/Nesting.h"
#include "fusejit/Ops/Views.h"

namespace fusejit {

using Kind = Type::Kind;
using Origin = TensorObject::Origin;
using Source = Pattern::Source;

static std::optional<Expr> shownElements(const Pattern &tensor, Builder &builder) {
  if (tensor.constant.is<Tensor>())
    return builder.constant(tensor.constant.get<Tensor>());
  if (tensor.items.empty())
    return std::nullopt;
  Indices elements;
  for (const Pattern &item : tensor.items)
    elements.push_back(item.number);
  return cast(reshape(vectorOf(builder, elements), *tensor.type.sizes), *tensor.type.dtype);
}

Abstract Boundary::enter(const Pattern &pattern, const std::string &name) {
  switch (pattern.type.kind) {
  case Kind::Tensor: {
    Value *input = graph.block().addInput(pattern.type);
    input->name = name;
    if (std::optional<Expr> shown = shownElements(pattern, builder)) {
      ++argumentObjects;
      return *shown;
    }
    TensorObject tensor({&builder, input},
                        options.copiesArguments ? Origin::Computed : Origin::Argument,
                        argumentObjects++);
    if (!options.changesLayouts)
      return tensor;
    TensorObject alias(tensor.read());
    alias.tryViewOf(tensor);
    return alias;
  }
  case Kind::Any:
    return Opaque{argumentObjects++};
  case Kind::Int:
    return pattern.number;
  case Kind::Float:
    if (pattern.number.isConstant())
      return std::bit_cast<double>(pattern.number.constant());
    return SymbolicFloat{pattern.number};
  case Kind::None:
  case Kind::Bool:
  case Kind::String:
    return Abstract::of(pattern.constant, true, nullptr);
  default:
    auto items = std::make_shared<Items>(Items{.argument = argumentObjects++});
    for (const Pattern &item : pattern.items)
      items->values.push_back(enter(item, name));
    return Container{pattern.type.kind, items};
  }
}

Pattern Boundary::leave(const Abstract &value) {
  if (value.is<Index>())
    return {{Kind::Int}, value.get<Index>()};
  if (value.is<double>())
    return {{Kind::Float}, std::bit_cast<int64_t>(value.get<double>())};
  if (value.is<SymbolicFloat>())
    return {{Kind::Float}, value.get<SymbolicFloat>().bits};
  if (value.is<bool>())
    return {{Kind::Bool}, 0, value.get<bool>()};
  if (value.is<std::string>())
    return {{Kind::String}, 0, value.get<std::string>()};
  if (value.is<None>())
    return {{Kind::None}};
  if (value.is<Opaque>())
    return {.source = Source::Argument, .which = value.get<Opaque>().argument};
  if (const auto *task = std::get_if<std::shared_ptr<Deferred>>(&value))
    throw NeedsRuntime{.node = static_cast<const InlinedTask &>(**task).origin};

  const void *identity = value.is<Container>() ? value.get<Container>().items.get()
                                               : value.get<TensorObject>().identity();
  if (auto found = resultObjects.find(identity);
      options.keepsAliases && found != resultObjects.end())
    return {.source = Source::Earlier, .which = found->second};
  Pattern pattern = value.is<Container>() ? leaveContainer(value.get<Container>())
                                          : leaveTensor(value.get<TensorObject>());
  if (pattern.source != Source::Argument)
    resultObjects.emplace(identity, resultObjects.size());
  return pattern;
}

Pattern Boundary::leaveContainer(const Container &container) {
  if (options.keepsAliases && container.items->argument)
    return {.source = Source::Argument, .which = *container.items->argument};
  NestingGuard guard(depth);
  Pattern pattern{{container.kind}};
  for (const Abstract &item : container.items->values)
    pattern.items.push_back(leave(item));
  return pattern;
}

Pattern Boundary::leaveTensor(const TensorObject &tensor) {
  const TensorObject::Memory &memory = tensor.memory();
  Pattern pattern{Type::tensor(memory.contents.dtype(), tensor.sizes())};
  if (!options.keepsAliases) {
    graph.block().addOutput(tensor.read().value);
    return pattern;
  }
  pattern.type.strides = tensor.layout().strides;
  pattern.number = tensor.layout().offset;
  if (memory.origin == Origin::Argument) {
    pattern.source = tensor.isView() ? Source::ArgumentMemory : Source::Argument;
    pattern.which = memory.argument;
  } else if (memory.origin == Origin::Computed) {
    auto [output, isNew] = outputs.emplace(&memory, graph.outputs().size());
    if (isNew)
      graph.block().addOutput(permute(memory.contents, memory.order).value);
    pattern.source = Source::OutputMemory;
    pattern.which = output->second;
  } else {
    pattern.source = Source::ConstantMemory;
    pattern.constant = *tensorOf(memory.contents.value);
  }
  return pattern;
}

} // namespace fusejit
