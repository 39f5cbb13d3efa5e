#include "Drawing.h"

#include "fusejit/IR/Primitives.h"

#include <fmt/format.h>

#include <sstream>

namespace fusejit {
namespace {

/// A label with these lines. A model's names may hold anything, and must stay text.
std::string labelOf(std::initializer_list<std::string_view> lines) {
  // Graphviz refuses a string of 16 KiB.
  constexpr size_t longestLine = 500;
  std::string label;
  for (std::string_view whole : lines) {
    std::string line = fmt::format("{:.{}}", whole, longestLine);
    label += label.empty() || line.empty() ? "" : "\\n";
    for (char c : line)
      label += c == '"' || c == '\\'                 ? std::string{'\\', c}
               : c == '&'                            ? "&amp;"
               : static_cast<unsigned char>(c) < ' ' ? " "
                                                     : std::string{c};
  }
  return fmt::format("label=\"{}\"", label);
}

class Drawing {
public:
  explicit Drawing(size_t number) : number(number) {}

  std::string run(const Graph &graph) {
    for (const Value *input : graph.inputs())
      ids[input] = addNode(labelOf({input->name, input->type.str()}), "ellipse");
    for (const Node *node : graph.nodes())
      draw(*node);
    for (const Value *output : graph.outputs())
      addEdge(output, addNode(labelOf({"output", output->type.str()}), "ellipse"));
    return fmt::format("subgraph cluster_{} {{\n{}{}}}\n", number, nodes, edges);
  }

private:
  std::string addNode(const std::string &label, std::string_view shape) {
    std::string id = fmt::format("n{}_{}", number, count++);
    nodes += fmt::format("  {} [{}, shape={}]\n", id, label, shape);
    return id;
  }

  /// Single numbers are left out.
  void addEdge(const Value *from, const std::string &to) {
    if (auto found = ids.find(from); found != ids.end())
      edges += fmt::format("  {} -> {}\n", found->second, to);
  }

  void draw(const Node &node) {
    if (node.is(kinds::fusionGroup))
      return drawGroup(node);
    if (node.outputs().empty() || scalarOf(node.output(0)))
      return;
    bool isConstant = node.is(kinds::constant);
    const Value *result = node.output(0);
    std::string id =
        addNode(labelOf({isConstant ? result->name : node.kind(), result->type.str(), node.place}),
                isConstant ? "plain" : "box");
    for (const Value *input : node.inputs())
      addEdge(input, id);
    for (const Value *output : node.outputs())
      ids[output] = id;
  }

  void drawGroup(const Node &group) {
    const Graph &inner = group.subgraph();
    nodes += fmt::format(
        "subgraph cluster_{0}_{1} {{\n  label=\"group {1}\"; style=filled; fillcolor=aliceblue\n",
        number, groups++);
    for (size_t i = 0; i < group.inputs().size(); ++i)
      if (ids.contains(group.input(i)))
        ids[inner.inputs()[i]] = std::string(ids[group.input(i)]);
    for (const Node *node : inner.nodes())
      draw(*node);
    for (size_t i = 0; i < group.outputs().size(); ++i)
      ids[group.output(i)] = std::string(ids[inner.outputs()[i]]);
    nodes += "}\n";
  }

  size_t number, count = 0, groups = 0;
  std::string nodes, edges;
  std::unordered_map<const Value *, std::string> ids;
};

} // namespace

std::string drawRegion(const Graph &graph, size_t number) { return Drawing(number).run(graph); }

std::string finishDrawing(std::string_view parts) {
  std::string text = "digraph {\n";
  std::istringstream lines{std::string(parts)};
  for (std::string line; std::getline(lines, line);)
    if (line.starts_with("# at run time"))
      text += fmt::format("note{} [{}, shape=note]\n", text.size(), labelOf({line.substr(2)}));
    else if (!line.starts_with('#'))
      text += line + "\n";
  return text + "}\n";
}

} // namespace fusejit
