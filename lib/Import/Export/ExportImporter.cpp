// A package holds each program as models/NAME.json. Its tensors are raw storages under data/weights
// and data/constants, each folder with a JSON table of the tensors that view them.

#include "ExportImporter.h"

#include "../Storage.h"
#include "Signature.h"
#include "Translator.h"

#include "fusejit/Support/Check.h"
#include "fusejit/Support/JsonDocument.h"

namespace fusejit::pt2 {
namespace {

constexpr int64_t schemaVersion = 8;
constexpr const char *className = "ExportedProgram";

[[noreturn]] void failAsOld() {
  fail("the package is in a format from before PyTorch 2.9; load it and save it again with a newer "
       "one");
}

/// Runs `use` on a record's JSON. Errors name the record.
template <typename Use>
auto withJson(const Archive &archive, const std::string &name, const Use &use) {
  return withPlace(name, [&] {
    try {
      return use(JsonDocument(archive.read(name)).root);
    } catch (const Json::exception &error) {
      fail("the record is damaged: {}", error.what());
    }
  });
}

Dims dimsOf(const Json &symInts) {
  Dims dims;
  for (const Json &size : symInts)
    dims.append(integerOf(size.at("as_int")));
  return dims;
}

class ProgramImporter {
public:
  /// `prefix` keeps the program's weights apart from those of others in the package.
  ProgramImporter(const Archive &archive, const std::string &name, Object &root, std::string prefix)
      : archive(archive), root(root), prefix(std::move(prefix)) {
    for (std::string_view folder : {"weights", "constants"}) {
      std::string table = fmt::format("data/{0}/{1}_{0}_config.json", folder, name);
      if (!archive.has(table))
        failAsOld();
      withJson(archive, table, [&](const Json &tensors) {
        for (const auto &[key, payload] : tensors.at("config").items())
          root.fields[this->prefix + key] =
              withPlace(key, [&] { return Datum(loadTensor(folder, payload)); });
      });
    }
  }

  Function translate(const Json &program) const {
    if (const Json &version = program.at("schema_version").at("major"); version != schemaVersion)
      fail("the program has schema version {}; version {} is supported", version.dump(),
           schemaVersion);
    const Json &graph = program.at("graph_module").at("graph");
    const Json &specs = program.at("graph_module").at("signature");
    Function function{
        std::make_unique<Graph>(), {{"self", Type::ofClass(className)}}, /*takesSelf=*/true};
    Block &block = function.graph->block();
    Value *self = block.addInput(Type::ofClass(className));
    NodeWriter out(block.returnNode());
    Signature signature(program, function, out);

    Values inputs;
    std::vector<const Json *> userInputs;
    // What an output may write to: tensors by their dotted paths, and user inputs by their names.
    std::map<std::string, Value *> attributes;
    std::map<std::string, Value *> givenTensors;
    for (const Json &spec : specs.at("input_specs")) {
      auto [kind, detail] = Choice(spec);
      if (kind == "user_input" || kind == "constant_input") {
        userInputs.push_back(&graph.at("inputs").at(inputs.size()));
        inputs.push_back(nullptr);
      } else {
        std::string path = pathIn(kind, detail);
        inputs.push_back(attributes[path] = readAttribute(out, self, path));
      }
    }
    Values given = signature.takeInputs(userInputs);
    for (size_t next = 0; Value *&input : inputs) {
      if (input)
        continue;
      input = given[next];
      if (const Json *name = nameIn(Choice(*userInputs[next++])))
        givenTensors[*name] = input;
    }

    size_t depth = 0;
    Values outputs = Translator(out, depth).translate(graph, inputs);
    std::vector<std::pair<const Json *, Value *>> results;
    for (size_t i = 0; i < outputs.size(); ++i) {
      auto [kind, detail] = Choice(specs.at("output_specs").at(i));
      constexpr std::string_view mutation = "_mutation";
      if (kind == "user_output") {
        results.emplace_back(&graph.at("outputs").at(i), outputs[i]);
      } else if (kind.ends_with(mutation)) {
        std::string name = detail.at(kind.substr(0, kind.size() - mutation.size()) + "_name");
        Value *target = (kind == "user_input_mutation" ? givenTensors : attributes)[name];
        if (!target)
          fail("the program writes '{}', which is none of its inputs", name);
        out.place = name;
        out.emit("aten::copy_", {target, outputs[i]}, {Type::Kind::Tensor});
      } else {
        fail("an output of the kind '{}' is not supported; export the model for inference", kind);
      }
    }
    signature.giveOutputs(results);
    return function;
  }

private:
  Tensor loadTensor(std::string_view folder, const Json &payload) {
    if (payload.at("use_pickle") == true)
      fail("tensor subclasses and custom objects are not supported");
    const Json &meta = payload.at("tensor_meta");
    DType dtype = dtypeOf(meta);
    std::string name =
        fmt::format("data/{}/{}", folder, payload.at("path_name").get<std::string>());
    auto [storage, isNew] = storages.try_emplace({name, dtype});
    if (isNew)
      storage->second = readStorage(archive, name, dtype);
    return viewStorage(storage->second, integerOf(meta.at("storage_offset").at("as_int")),
                       dimsOf(meta.at("sizes")), dimsOf(meta.at("strides")));
  }

  static std::string pathIn(const std::string &kind, const Json &detail) {
    if (kind != "parameter" && kind != "buffer" && kind != "tensor_constant")
      fail("an input of the kind '{}' is not supported", kind);
    return detail.at(kind + "_name");
  }

  Value *readAttribute(NodeWriter &out, Value *self, const std::string &path) const {
    if (!root.fields.contains(prefix + path))
      fail("the package lacks the tensor '{}'", path);
    Value *value = out.emit("prim::GetAttr", {self}, {Type::Kind::Tensor});
    value->node()->set("name", Datum(prefix + path));
    return value;
  }

  const Archive &archive;
  Object &root;
  std::string prefix;
  std::map<std::pair<std::string, DType>, Tensor> storages;
};

} // namespace

bool isPackage(const Archive &archive) {
  return archive.has("archive_format") || archive.has("serialized_exported_program.json");
}

Program importPackage(const Archive &archive) {
  constexpr std::string_view suffix = ".json";
  std::vector<std::string> records = archive.namesIn("models/");
  std::erase_if(records, [&](const std::string &record) { return !record.ends_with(suffix); });
  if (records.empty() && !archive.namesIn("data/aotinductor/").empty())
    fail("the file is an AOTInductor package, which holds machine code and no graph; save the "
         "exported program itself with torch.export.save");
  if (!archive.has("archive_format"))
    failAsOld();
  if (records.empty())
    fail("the package holds no exported program");
  Program program;
  Object &root = program.addObject(className);
  for (const std::string &record : records) {
    std::string name = record.substr(0, record.size() - suffix.size());
    std::string method = records.size() == 1 || name == "model" ? "forward" : name;
    if (program.findMethod(className, method))
      fail("two programs of the package would be the method '{}'", method);
    ProgramImporter importer(archive, name, root, records.size() == 1 ? "" : name + ".");
    program.functions[qualify(className, method)] = withJson(
        archive, "models/" + record, [&](const Json &json) { return importer.translate(json); });
    program.classes[className].methods.push_back(method);
  }
  return program;
}

} // namespace fusejit::pt2
