// Divides the model's attributes into state and constants. An attribute is state if some method
// sets it, may write it in place, or uses the object in it as a value.
//
//   %fc = prim::GetAttr[name="fc"](%self)     %fc.weight = prim::Constant[value=<Tensor>]()
//   %w = prim::GetAttr[name="weight"](%fc)    %y = aten::linear(%x, %fc.weight)
//   %y = aten::linear(%x, %w)                 prim::SetAttr[name="fc.last"](%self, %y)
//   prim::SetAttr[name="last"](%fc, %y)

#include "ObjectTracker.h"
#include "fusejit/Support/Containers.h"
#include "fusejit/Transforms/AliasAnalysis.h"
#include "fusejit/Transforms/FieldData.h"
#include "fusejit/Transforms/Flatten.h"

#include <algorithm>

namespace fusejit {
namespace {

using Binding = ObjectTracker::Binding;
using Paths = std::set<std::string>;
using Storages = std::set<std::shared_ptr<void>, std::owner_less<>>;

Value *selfOf(const Graph &graph) { return graph.inputs().front(); }

/// The nodes of that kind on the model itself, in program order.
std::vector<Node *> accessesIn(const Graph &graph, std::string_view kind) {
  std::vector<Node *> accesses;
  walk(graph.block(), [&](Node *node) {
    if (node->is(kind) && node->input(0) == selfOf(graph))
      accesses.push_back(node);
  });
  return accesses;
}

/// The constant goes first in the graph, where it is in scope for every read of the attribute.
Value *insertConstant(const Node &read, const Field &field) {
  Graph &graph = read.graph();
  const auto *datum = std::get_if<Datum>(&field);
  Node *constant = graph.createConstant(datum ? *datum : Datum());
  if (!datum)
    constant->set("value", MissingTensor{});
  // A device is held as a string, and an empty container does not show its elements' type.
  const Type &declared = read.output()->type;
  Type &type = constant->output()->type;
  if (!datum || declared.kind == Type::Kind::Device ||
      (declared.kind == type.kind && !declared.elements.empty()))
    type = declared;
  constant->output()->name = read.string("name");
  // Unlike a literal, a zero-dimensional attribute never promotes like a number.
  if (type.kind == Type::Kind::Tensor && type.sizes == Indices())
    constant->set("attribute", Datum(true));
  constant->place = read.place;
  return constant->insertAfter(graph.block().paramNode())->output();
}

/// What only `if self.training:` writes is no state.
void foldBranches(const Block &block) {
  for (Node *node : block.nodes()) {
    const Datum *condition = node->is("prim::If") ? constantOf(node->input(0)) : nullptr;
    if (!condition || !condition->is<bool>()) {
      for (const Block *inner : node->blocks())
        foldBranches(*inner);
      continue;
    }
    const Block &taken = *node->blocks()[condition->get<bool>() ? 0 : 1];
    foldBranches(taken);
    for (Node *inner : taken.nodes())
      inner->moveBefore(node);
    for (Value *output : node->outputs())
      output->replaceAllUsesWith(taken.outputs()[output->index()]);
    node->destroy();
  }
}

void collectStorages(const Datum &datum, Storages &storages) {
  for (const Tensor &tensor : tensorsOf(datum))
    storages.insert(tensor.owner);
}

/// Whether the use only reaches a field of the object.
bool looksInto(const Use &use, const ObjectTracker &objects) {
  const Node &user = *use.user;
  return use.index == 0 &&
         (user.is("prim::SetAttr") || (user.outputs().size() == 1 && objects.find(user.output())));
}

class Freezer {
public:
  Freezer(const Program &program, FlatModel &model) : program(program), model(model) {}

  void run() {
    forEachMethod([&](Graph &graph) { findDynamicObjects(graph); });
    forEachMethod([&](Graph &graph) { spellPaths(graph); });

    Paths state = assigned();
    forEachMethod([&](Graph &graph) {
      freeze(graph, [&](const std::string &path) {
        const auto *datum = std::get_if<Datum>(fields.at(path));
        return datum && datum->is<bool>() && !state.contains(path);
      });
      foldBranches(graph.block());
    });

    state = assigned();
    Paths written = writtenInPlace(state);
    for (const std::string &path : written)
      if (fields.contains(path) && program.sharedContainers.contains(fields.at(path)))
        fail("the attribute '{}' is changed in place and was saved sharing its list or dict with "
             "another; that is not supported",
             path);
    state.merge(written);
    forEachMethod([&](Graph &graph) {
      freeze(graph, [&](const std::string &path) { return !state.contains(path); });
      if (!selfOf(graph)->hasUses())
        graph.block().paramNode()->eraseOutput(0);
    });
    for (const std::string &path : state) {
      if (const Datum *value = initialValue(path)) {
        model.state.keys.emplace_back(path);
        model.state.values.push_back(*value);
      }
    }
  }

private:
  /// A method that fails drops out. It can never run, so what it would write does not count.
  void forEachMethod(const std::function<void(Graph &)> &step) {
    for (auto &[name, method] : model.methods)
      if (program.method(name).takesSelf)
        method.attempt([&, &graph = method.graph] { step(*graph); });
  }

  /// Finds the instances of classes that are replaced or used as values. They exist at run time.
  void findDynamicObjects(const Graph &graph) {
    ObjectTracker objects(program, selfOf(graph));
    std::vector<const Value *> held;
    walk(graph.block(), [&](Node *node) {
      if (objects.track(*node))
        held.push_back(node->output());
      else if (std::optional<Binding> target = objects.targetOf(*node); target && target->object)
        makeDynamic(*node, *target);
    });
    held.push_back(selfOf(graph));
    for (const Value *value : held)
      for (const Use &use : value->uses())
        if (objects.find(value)->object && !looksInto(use, objects))
          makeDynamic(*use.user, *objects.find(value));
  }

  void makeDynamic(const Node &user, const Binding &binding) {
    if (program.isModule(binding.object->className))
      failAt(user, "passing the module {} to {} is not supported", binding.object->className,
             user.kind());
    dynamic.insert(binding.field);
  }

  /// Makes every access to an attribute one on the model itself, named by its whole path.
  void spellPaths(Graph &graph) {
    ObjectTracker objects(program, selfOf(graph), dynamic);
    std::vector<Node *> replaced;
    walk(graph.block(), [&](Node *node) {
      if (std::optional<Binding> target = objects.targetOf(*node)) {
        node->set("name", Datum(pathOf(*node, *target)));
        node->setInput(0, selfOf(graph));
      } else if (objects.track(*node)) {
        replaced.push_back(node);
      }
    });
    // Going backwards frees each object after the reads from it.
    for (; !replaced.empty(); replaced.pop_back()) {
      Node &node = *replaced.back();
      const Binding &binding = *objects.find(node.output());
      if (node.output()->hasUses()) {
        Node *read = graph.create("prim::GetAttr", std::array{selfOf(graph)});
        read->set("name", Datum(pathOf(node, binding)));
        read->place = node.place;
        read->addOutput(node.output()->type)->name = node.output()->name;
        node.output()->replaceAllUsesWith(read->insertBefore(&node)->output());
      }
      node.destroy();
    }
  }

  /// A submodule that the model holds twice goes by the first path to it.
  const std::string &pathOf(const Node &access, const Binding &binding) {
    const Field &field = *binding.field;
    if (!std::holds_alternative<Datum>(field) && !std::holds_alternative<MissingTensor>(field) &&
        !objectData.contains(&field)) {
      if (!converter)
        converter.emplace(program);
      objectData.emplace(&field, withPlace(binding.path, [&] { return converter->of(field); }));
    }
    const std::string &path = paths.emplace(&field, binding.path).first->second;
    if (fields.emplace(path, &field).first->second != &field)
      failAt(access, "two attributes have the path '{}'", path);
    return path;
  }

  /// Null for a tensor whose values the file lacks.
  const Datum *initialValue(const std::string &path) const {
    auto found = objectData.find(fields.at(path));
    return found != objectData.end() ? &found->second : std::get_if<Datum>(fields.at(path));
  }

  Paths assigned() {
    Paths found;
    forEachMethod([&](Graph &graph) {
      for (const Node *write : accessesIn(graph, "prim::SetAttr"))
        found.insert(write->string("name"));
    });
    return found;
  }

  /// Includes the attributes that hold objects, and those that share memory with any of these.
  Paths writtenInPlace(const Paths &replaced) {
    std::vector<const Graph *> graphs;
    std::vector<const Node *> reads;
    forEachMethod([&](Graph &graph) {
      graphs.push_back(&graph);
      for (Node *read : accessesIn(graph, "prim::GetAttr")) {
        reads.push_back(read);
        // An optional tensor that is known to be one is not changed by an append to its list.
        const Datum *value = initialValue(read->string("name"));
        if (value && (value->is<Tensor>() || value->is<None>()) &&
            !replaced.contains(read->string("name")))
          read->output()->type = {value->is<None>() ? Type::Kind::None : Type::Kind::Tensor};
      }
    });
    AliasAnalysis aliases(graphs);
    Paths written;
    Storages changing;
    for (const Node *read : reads) {
      const std::string &path = read->string("name");
      if ((objectData.contains(fields.at(path)) || aliases.isWritten(read->output())) &&
          initialValue(path) && written.insert(path).second)
        collectStorages(*initialValue(path), changing);
    }
    for (const auto &[path, field] : fields) {
      Storages own;
      if (!changing.empty() && initialValue(path))
        collectStorages(*initialValue(path), own);
      if (std::ranges::any_of(own, [&](const auto &owner) { return changing.contains(owner); }))
        written.insert(path);
    }
    return written;
  }

  /// Reads of one attribute share a constant, so that they still alias.
  void freeze(Graph &graph, const std::function<bool(const std::string &)> &isConstant) const {
    std::map<std::string, Value *> constants;
    std::vector<Node *> reads = accessesIn(graph, "prim::GetAttr");
    for (; !reads.empty(); reads.pop_back()) {
      Node &read = *reads.back();
      const std::string &path = read.string("name");
      if (!isConstant(path))
        continue;
      Value *&constant = constants[path];
      if (!constant)
        constant = insertConstant(read, *fields.at(path));
      read.output()->replaceAllUsesWith(constant);
      read.destroy();
    }
  }

  const Program &program;
  FlatModel &model;
  std::set<const Field *> dynamic;
  /// The attributes that some method reads or sets, both ways round.
  std::unordered_map<const Field *, std::string> paths;
  std::map<std::string, const Field *> fields;
  /// The values of those that hold objects.
  std::unordered_map<const Field *, Datum> objectData;
  std::optional<FieldData> converter;
};

} // namespace

void FlatMethod::attempt(const std::function<void()> &step) {
  try {
    if (!error)
      step();
  } catch (const Error &) {
    error = std::current_exception();
    graph.reset();
  }
}

std::unique_ptr<Graph> &FlatModel::graphOf(const Program &program, std::string_view name) {
  program.method(name);
  FlatMethod &method = methods.at(std::string(name));
  if (method.error)
    std::rethrow_exception(method.error);
  return method.graph;
}

FlatModel flattenModel(const Program &program) {
  FlatModel model;
  for (const std::string &name : program.classes.at(program.root().className).methods) {
    FlatMethod &method = model.methods[name];
    method.attempt([&] {
      // Counting these would make state of every attribute.
      if (onlySavesOrLoads(name))
        fail("{} serves only to save and load the model", name);
      method.graph = inlineCalls(program, program.method(name));
    });
  }
  Freezer(program, model).run();
  for (auto &[name, method] : model.methods)
    method.attempt([&graph = method.graph] { liftClosures(*graph); });
  return model;
}

std::unique_ptr<Graph> flatten(const Program &program, std::string_view method) {
  return std::move(flattenModel(program).graphOf(program, method));
}

} // namespace fusejit
