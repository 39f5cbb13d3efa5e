// Graphs, blocks and nodes.

#include "Parser.h"

#include "fusejit/IR/Text.h"

namespace fusejit {
namespace {

/// A value's name and type, read before the node that defines it.
struct Definition {
  std::string_view name;
  Type type;
};

/// "prim::FusionGroup" for "prim::FusionGroup_0". Any other kind stays as it is.
std::string_view withoutGroupNumber(std::string_view kind) {
  size_t last = kind.find_last_not_of("0123456789");
  bool isNumbered = kind.starts_with("prim::") && last + 1 < kind.size() && kind[last] == '_';
  return isNumbered ? kind.substr(0, last) : kind;
}

bool isKindCharacter(char c) { return isWordCharacter(c) || c == ':'; }

class GraphParser {
public:
  explicit GraphParser(Scanner &scanner) : scanner(scanner) {}

  std::unique_ptr<Graph> parse() {
    scanner.expect("graph");
    parseBlock(graph->block(), "return");
    parseSubgraphs();
    return std::move(graph);
  }

private:
  std::string_view parseName() {
    scanner.expect("%");
    // PyTorch names a value after its submodule, which can be "conv-1" or "a b".
    std::string_view name = scanner.takeWhile(
        [](char c) { return !std::string_view(",():=%#\t\r\n").contains(c); }, "a value's name");
    return name.substr(0, name.find_last_not_of(' ') + 1);
  }

  Definition parseDefinition() {
    std::string_view name = parseName();
    return {name, scanner.accept(":") ? parseType(scanner) : Type{Type::Kind::Tensor}};
  }

  void define(Node &node, Definition definition) {
    Value *value = node.addOutput(std::move(definition.type));
    value->name = definition.name;
    if (!values.emplace(definition.name, value).second)
      fail("%{} is defined twice", definition.name);
  }

  void parseUses(Node &user) {
    scanner.expect("(");
    scanner.takeList(")", [&] {
      std::string_view name = parseName();
      auto found = values.find(name);
      if (found == values.end())
        fail("%{} is not defined", name);
      if (!found->second->isInScopeAt(&user))
        fail("%{} is not in scope", name);
      user.addInput(found->second);
    });
  }

  void parseBlock(Block &block, std::string_view terminator) {
    NestingGuard guard = scanner.nest();
    scanner.expect("(");
    scanner.takeList(")", [&] { define(*block.paramNode(), parseDefinition()); });
    scanner.expect(":");
    while (!scanner.accept(terminator)) {
      if (!scanner.sees("%") && !scanner.sees("="))
        scanner.failExpecting(fmt::format("a node or '{}'", terminator));
      parseNode(block);
    }
    parseUses(*block.returnNode());
  }

  std::string_view parseKind() {
    if (scanner.accept("^"))
      fail("'{}' is a call to Python, which cannot run here", scanner.peekWhile(isNameCharacter));
    if (!scanner.peekWhile(isKindCharacter).contains("::"))
      scanner.failExpecting("a node's kind, such as aten::add");
    return scanner.takeWhile(isKindCharacter, "a node's kind");
  }

  void parseNode(Block &block) {
    size_t line = scanner.line();
    std::vector<Definition> outputs;
    scanner.takeList("=", [&] { outputs.push_back(parseDefinition()); });

    std::string_view kind = parseKind();
    Node &node = *block.append(graph->create(std::string(withoutGroupNumber(kind))));
    node.place = fmt::format("line {}", line);
    if (!node.is(kind) && !groups.emplace(kind, &node).second)
      fail("{} appears twice", kind);
    for (Definition &output : outputs)
      define(node, std::move(output));

    if (scanner.accept("["))
      scanner.takeList("]", [&] { parseNamedAttribute(node); });
    if (node.is("prim::Constant") && node.attributes().empty())
      node.set("value", Datum());
    parseUses(node);
    if (scanner.accept(",")) {
      if (!scanner.sees("scope"))
        scanner.failExpecting("'scope'");
      scanner.skipLine();
    }
    while (scanner.accept(fmt::format("block{}", node.blocks().size())))
      parseBlock(*node.addBlock(), "->");
  }

  void parseNamedAttribute(Node &node) {
    std::string name(scanner.takeWhile(isWordCharacter, "an attribute's name"));
    if (node.has(name))
      fail("the attribute '{}' appears twice", name);
    scanner.expect("=");
    node.set(name, parseAttribute(scanner, node, name));
  }

  /// Each graph numbers its groups from 0, and their own subgraphs follow them directly. So a
  /// graph takes as many `with` clauses as it has groups.
  void parseSubgraphs() {
    NestingGuard guard = scanner.nest();
    while (!groups.empty()) {
      if (!scanner.accept("with"))
        scanner.failExpecting(fmt::format("'with {} = graph'", groups.begin()->first));
      std::string_view kind = parseKind();
      auto group = groups.extract(kind);
      if (!group)
        fail("no node needs the subgraph {}", kind);
      scanner.expect("=");
      group.mapped()->set("Subgraph", std::shared_ptr<Graph>(parseGraph(scanner)));
    }
  }

  Scanner &scanner;
  std::unique_ptr<Graph> graph = std::make_unique<Graph>();
  std::unordered_map<std::string_view, Value *> values;
  /// The nodes that still lack their subgraphs, by their numbered kinds.
  std::map<std::string_view, Node *> groups;
};

} // namespace

std::unique_ptr<Graph> parseGraph(Scanner &scanner) { return GraphParser(scanner).parse(); }

std::unique_ptr<Graph> parseGraph(std::string_view text) {
  Scanner scanner(text);
  return scanner.withPosition([&] {
    std::unique_ptr<Graph> graph = parseGraph(scanner);
    if (!scanner.atEnd())
      scanner.failExpecting("the end of the text");
    return graph;
  });
}

bool startsLikeGraph(std::string_view text) {
  Scanner scanner(text);
  return scanner.accept("graph") && scanner.sees("(");
}

} // namespace fusejit
