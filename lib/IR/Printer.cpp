#include "Spelling.h"
#include "fusejit/IR/Scanner.h"
#include "fusejit/IR/Text.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace fusejit {
namespace {

/// The fewest digits that read back as `value`.
std::string scalarText(Scalar value) {
  if (!isFloat(value.dtype()))
    return value.decimal();
  if (value.dtype() == DType::Float64)
    return fmt::to_string(value.toFloat());
  std::string text = fmt::to_string(static_cast<float>(value.toFloat()));
  if (!isHalf(value.dtype()))
    return text;
  for (int digits = 1; digits <= 5; ++digits) {
    std::string rounded = fmt::format("{:.{}g}", value.toFloat(), digits);
    if (rounded.size() < text.size() && parseFloat(rounded, value.dtype()) == value)
      return rounded;
  }
  return text;
}

/// Whether `datum` holds a tensor whose values the text leaves out.
bool hidesValues(const Datum &datum) {
  if (const auto *tensor = datum.getIf<Tensor>())
    return tensor->rank() != 0;
  if (const auto *list = datum.getIf<List>())
    return std::ranges::any_of(list->items, hidesValues);
  if (const auto *tuple = datum.getIf<Tuple>())
    return std::ranges::any_of(tuple->items, hidesValues);
  const auto *dict = datum.getIf<Dict>();
  return dict && (std::ranges::any_of(dict->keys, hidesValues) ||
                  std::ranges::any_of(dict->values, hidesValues));
}

/// Prints one graph. Each subgraph has a printer of its own, since it has names of its own.
class Printer {
public:
  Printer(std::string &out, PrintOptions options) : out(out), options(options) {}

  void printGraph(const Graph &graph) {
    out += "graph(";
    printDefinitions(graph.inputs(), ",\n      ");
    out += "):\n";
    printBody(graph.block(), 1, "return ");
    for (size_t number = 0; number < groups.size(); ++number) {
      out += fmt::format("with {}_{} = ", groups[number]->kind(), number);
      Printer(out, options).printGraph(groups[number]->subgraph());
    }
  }

private:
  template <typename Items, typename PrintItem>
  void printList(char open, const Items &items, char close, const PrintItem &printItem) {
    out += open;
    std::string_view separator;
    for (const auto &item : items) {
      out += std::exchange(separator, ", ");
      printItem(item);
    }
    out += close;
  }

  std::string freshName(const Value &value) {
    if (options.anonymous)
      return fmt::to_string(nextNumber++);
    std::string stem = value.name;
    std::ranges::replace_if(stem, std::not_fn(isNameCharacter), '_');
    std::string name = stem;
    while (name.empty() || !takenNames.insert(name).second)
      name = stem.empty() ? fmt::to_string(nextNumber++)
                          : fmt::format("{}.{}", stem, ++lastSuffix[stem]);
    return name;
  }

  void printName(const Value *value) {
    std::string &name = names[value];
    if (name.empty())
      name = freshName(*value);
    out += '%';
    out += name;
  }

  void printDefinitions(const std::vector<Value *> &values, std::string_view separator) {
    for (const Value *value : values) {
      if (value->index() != 0)
        out += separator;
      printName(value);
      out += " : ";
      out += value->type.str();
    }
  }

  void printUses(const std::vector<Value *> &values) {
    printList('(', values, ')', [&](const Value *value) { printName(value); });
    out += '\n';
  }

  void indent(size_t depth) { out.append(2 * depth, ' '); }

  void printBody(const Block &block, size_t depth, std::string_view terminator) {
    for (const Node *node = block.front(); node; node = node->next())
      printNode(*node, depth);
    indent(depth);
    out += terminator;
    printUses(block.outputs());
  }

  void printNode(const Node &node, size_t depth) {
    indent(depth);
    printDefinitions(node.outputs(), ", ");
    out += " = ";
    out += node.kind();
    printAttributes(node);
    printUses(node.inputs());
    size_t number = 0;
    for (const Block *block : node.blocks()) {
      indent(depth + 1);
      out += fmt::format("block{}(", number++);
      printDefinitions(block->inputs(), ", ");
      out += "):\n";
      printBody(*block, depth + 2, "-> ");
    }
  }

  void printAttributes(const Node &node) {
    std::vector<const std::pair<const std::string, Attribute> *> shown;
    for (const auto &entry : node.attributes()) {
      const auto &[name, attribute] = entry;
      const auto *datum = std::get_if<Datum>(&attribute);
      if (name == "Subgraph" && node.kind().starts_with("prim::") &&
          std::holds_alternative<std::shared_ptr<Graph>>(attribute)) {
        out += fmt::format("_{}", groups.size());
        groups.push_back(&node);
      } else if (!datum || !datum->is<None>() || !isConstantValue(node, name)) {
        shown.push_back(&entry);
      }
    }
    if (!shown.empty())
      printList('[', shown, ']',
                [&](const auto *entry) { printAttribute(node, entry->first, entry->second); });
  }

  void printAttribute(const Node &node, const std::string &name, const Attribute &attribute) {
    out += name;
    out += '=';
    const auto *datum = std::get_if<Datum>(&attribute);
    if (datum && (options.anonymous || !hidesValues(*datum))) {
      printOutermostDatum(node, name, *datum);
    } else if (const auto *indices = std::get_if<Indices>(&attribute)) {
      printList('(', *indices, ')', [&](const Index &index) { out += index.str(); });
    } else if (const auto *types = std::get_if<std::vector<Type>>(&attribute)) {
      out += name == "types" ? "" : "types";
      printList('[', *types, ']', [&](const Type &type) { out += type.str(); });
    } else if (const auto *graph = std::get_if<std::shared_ptr<Graph>>(&attribute)) {
      Printer(out, options).printGraph(**graph);
    } else {
      out += "<Tensor>";
    }
  }

  void printOutermostDatum(const Node &node, std::string_view name, const Datum &datum) {
    bool isValue = isConstantValue(node, name);
    if (isValue && datum.is<bool>() && node.outputs().size() == 1 &&
        node.output()->type.kind == Type::Kind::Bool) {
      out += datum.get<bool>() ? '1' : '0';
      return;
    }
    if (!isValue && datum.is<Tuple>())
      out += "tuple";
    printDatum(node, datum);
  }

  void printDatum(const Node &node, const Datum &datum) {
    auto printItem = [&](const Datum &item) { printDatum(node, item); };
    if (const auto *flag = datum.getIf<bool>()) {
      out += *flag ? "True" : "False";
    } else if (const auto *integer = datum.getIf<int64_t>()) {
      out += fmt::to_string(*integer);
    } else if (const auto *real = datum.getIf<double>()) {
      std::string text = fmt::to_string(*real);
      out += text.find_first_of(".en") == std::string::npos ? text + '.' : text;
    } else if (const auto *text = datum.getIf<std::string>()) {
      printString(*text);
    } else if (const auto *tensor = datum.getIf<Tensor>()) {
      printTensor(node, *tensor);
    } else if (const auto *list = datum.getIf<List>()) {
      printList('[', list->items, ']', printItem);
    } else if (const auto *tuple = datum.getIf<Tuple>()) {
      printList('(', tuple->items, ')', printItem);
    } else if (const auto *dict = datum.getIf<Dict>()) {
      size_t position = 0;
      printList('{', dict->keys, '}', [&](const Datum &key) {
        printItem(key);
        out += ": ";
        printItem(dict->values.at(position++));
      });
    } else {
      out += "None";
    }
  }

  void printTensor(const Node &node, const Tensor &tensor) {
    if (tensor.rank() != 0) {
      out +=
          fmt::format("<Tensor {} strides {} at {}>", describe(tensor),
                      toString(Indices(tensor.strides.begin(), tensor.strides.end())), tensor.data);
      return;
    }
    if (impliedDType(node) != tensor.dtype)
      out += scalarTypeName(tensor.dtype);
    out += '{' + scalarText(tensor.at(0)) + '}';
  }

  void printString(std::string_view text) {
    out += '"';
    for (char c : text) {
      if (c == '"' || c == '\\')
        out += {'\\', c};
      else if (c == '\n')
        out += "\\n";
      else if (c == '\t')
        out += "\\t";
      else if (auto byte = static_cast<unsigned char>(c); byte < ' ' || byte > '~')
        out += fmt::format("\\{:03o}", byte);
      else
        out += c;
    }
    out += '"';
  }

  std::string &out;
  PrintOptions options;
  std::unordered_map<const Value *, std::string> names;
  std::unordered_set<std::string> takenNames;
  std::unordered_map<std::string, size_t> lastSuffix;
  size_t nextNumber = 0;
  /// The nodes whose subgraphs follow the graph.
  std::vector<const Node *> groups;
};

} // namespace

std::string print(const Graph &graph, PrintOptions options) {
  std::string text;
  Printer(text, options).printGraph(graph);
  return text;
}

} // namespace fusejit
