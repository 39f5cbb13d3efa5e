// An archive holds the model's objects in data.pkl, the constants of its code in constants.pkl,
// the storages of each in a folder of the same name, and the source under code/.

#include "ArchiveImporter.h"

#include "DataLoader.h"
#include "Emitter.h"
#include "Upgraders.h"
#include "fusejit/IR/Scanner.h"

namespace fusejit::torchscript {
namespace {

using Kind = PickleValue::Kind;

void checkIsTorchScript(const Archive &archive) {
  if (archive.has("model.json"))
    fail("the file is an archive from PyTorch 1.2 or older, which is not supported");
  if (!archive.has("data.pkl"))
    fail("the file is a zip archive, but not one from torch.jit.save: it has no data.pkl");
  if (!archive.has("constants.pkl"))
    fail("the file is a checkpoint from torch.save, such as a state_dict, which holds no code; "
         "load it into its model, and save that with torch.export.save, torch.onnx.export or "
         "torch.jit.save");
}

int64_t readVersion(const Archive &archive) {
  std::string text = archive.read(archive.has(".data/version") ? ".data/version" : "version");
  std::optional<int64_t> version = parseInteger(text.substr(0, text.find_last_not_of(" \r\n") + 1));
  if (!version || *version < 1)
    fail("the archive's version record is damaged");
  if (*version > newestVersion)
    fail("the archive has version {}, and the newest that is supported is {}", *version,
         newestVersion);
  return *version;
}

/// Runs `use` on the root of a pickle. Errors name the record.
template <typename Use>
auto withPickle(const Archive &archive, const std::string &name, const Use &use) {
  std::string bytes = archive.read(name);
  return withPlace(name, [&] { return use(Pickle(bytes).root()); });
}

std::vector<Datum> loadConstants(const Archive &archive) {
  return withPickle(archive, "constants.pkl", [&](const PickleValue &root) {
    std::optional<Datum> constants = DataLoader(archive, "constants").load(root.as(Kind::Tuple));
    if (!constants)
      fail("constants that are objects are not supported");
    return std::move(std::get<Tuple>(*constants).items);
  });
}

/// Builds the objects of data.pkl breadth first, since they can nest to any depth, or in a cycle.
class ObjectLoader {
public:
  ObjectLoader(const Archive &archive, SourceLibrary &library, Program &program)
      : data(archive, "data"), library(library), program(program) {}

  void load(const PickleValue &root) {
    loadField(root.as(Kind::Object));
    for (size_t index = 0; index < records.size(); ++index)
      fill(*program.objects[index], *records[index]);
  }

private:
  Field loadField(const PickleValue &value) {
    if (value.kind != Kind::Object) {
      std::optional<Datum> datum = data.load(value);
      return datum ? Field(*std::move(datum)) : loadContainer(value);
    }
    const Object *&object = objects[&value];
    if (!object) {
      object = &program.addObject(value.text);
      records.push_back(&value);
    }
    return object;
  }

  Field loadContainer(const PickleValue &value) {
    NestingGuard guard(depth);
    ContainerOfObjects container{value.kind == Kind::List    ? Type::Kind::List
                                 : value.kind == Kind::Tuple ? Type::Kind::Tuple
                                                             : Type::Kind::Dict};
    data.budget.spend(sizeof(Field) * value.items.size());
    for (const PickleValue *item : value.items)
      container.items.push_back(loadField(*item));
    return container;
  }

  void fill(Object &object, const PickleValue &record) {
    const Statement *restores =
        library.findMember(library.findClass(object.className), "__setstate__");
    if (restores && restores->kind == Statement::Kind::Function && !record.items.empty()) {
      object.savedState = loadField(*record.items.front());
      return;
    }
    const PickleValue &state = record.item(0, Kind::Dict);
    for (size_t index = 0; index < state.items.size(); index += 2) {
      const std::string &name = state.item(index, Kind::String).text;
      data.budget.spend(sizeof(Field) + name.size());
      object.fields[name] = withPlace(qualify(object.className, name),
                                      [&] { return loadField(*state.items[index + 1]); });
      if (const PickleValue *value = state.items[index + 1];
          value->kind == Kind::List || value->kind == Kind::Dict)
        if (auto [first, isNew] = containers.emplace(value, &object.fields[name]); !isNew)
          program.sharedContainers.insert({first->second, &object.fields[name]});
    }
  }

  std::unordered_map<const PickleValue *, const Field *> containers;
  DataLoader data;
  SourceLibrary &library;
  Program &program;
  std::unordered_map<const PickleValue *, const Object *> objects;
  /// In the order of the program's objects.
  std::vector<const PickleValue *> records;
  size_t depth = 0;
};

/// A submodule's hooks are calls in its parent's source, but Python runs those of the model itself.
void checkHasNoHooks(const Statement &model) {
  for (const Statement &statement : model.body)
    if (statement.kind == Statement::Kind::Assign && statement.value &&
        !statement.value->operands.empty() &&
        (statement.target->name == "__forward_hooks__" ||
         statement.target->name == "__forward_pre_hooks__"))
      fail("forward hooks on the outermost module are not supported");
}

std::vector<Argument> resultsOf(const Type &type) {
  if (type.kind != Type::Kind::Tuple)
    return {{"output", type}};
  std::vector<Argument> results;
  results.reserve(type.elements.size());
  for (const Type &item : type.elements)
    results.push_back({fmt::format("output.{}", results.size()), item});
  return results;
}

void compileClass(SourceLibrary &library, const std::string &name, const Statement &definition,
                  Program &program) {
  Class &compiled = program.classes[name];
  compiled.isModule =
      derivesFrom(definition, "Module") || derivesFrom(definition, "ModuleInterface");
  bool isInterface =
      derivesFrom(definition, "ModuleInterface") || derivesFrom(definition, "Interface");
  for (const Statement &member : definition.body) {
    if (std::optional<Declaration> field = declarationOf(member))
      compiled.attributes.emplace(field->name, library.resolveType(*field->annotation));
    if (member.kind != Statement::Kind::Function || isInterface)
      continue;
    if (member.parameters.empty())
      fail("line {}: the method '{}' takes no self", member.line, member.name);
    Function &method = program.functions[qualify(name, member.name)] =
        Emitter::emitFunction(library, member);
    method.takesSelf = true;
    if (name == program.root().className)
      method.results = resultsOf(library.resultType(member));
    compiled.methods.push_back(member.name);
  }
}

/// Compiles the classes of the objects, and all that they refer to.
void compileReachable(SourceLibrary &library, Program &program) {
  while (std::optional<SourceLibrary::Definition> found = library.takeFound()) {
    withPlace(SourceLibrary::fileOf(found->name), [&] {
      if (found->statement->kind == Statement::Kind::Class)
        compileClass(library, found->name, *found->statement, program);
      else
        program.functions[found->name] = Emitter::emitFunction(library, *found->statement);
    });
  }
}

/// The pickle maps methods to their inputs, whose storages are empty.
void recordExamples(const PickleValue &methods, Program &program) {
  for (size_t entry = 0; entry < methods.as(Kind::Dict).items.size(); entry += 2) {
    auto found = program.functions.find(
        qualify(program.root().className, methods.item(entry, Kind::String).text));
    const std::vector<PickleValue *> &inputs = methods.items[entry + 1]->items;
    if (found == program.functions.end() || inputs.size() + 1 != found->second.arguments.size())
      continue;
    for (size_t index = 0; index < inputs.size(); ++index)
      if (inputs[index]->kind == Kind::Tensor)
        found->second.arguments[index + 1].example = tensorTypeOf(*inputs[index]);
  }
}

} // namespace

Program importArchive(const Archive &archive) {
  checkIsTorchScript(archive);
  int64_t version = readVersion(archive);
  SourceLibrary library(archive, version, loadConstants(archive));

  Program program;
  withPickle(archive, "data.pkl",
             [&](const PickleValue &root) { ObjectLoader(archive, library, program).load(root); });
  checkHasNoHooks(library.findClass(program.root().className));
  compileReachable(library, program);
  if (archive.has("traced_inputs.pkl"))
    withPickle(archive, "traced_inputs.pkl",
               [&](const PickleValue &root) { recordExamples(root, program); });
  return program;
}

} // namespace fusejit::torchscript
