#include "SavedStates.h"

#include "LiveValues.h"
#include "Method.h"

#include "fusejit/Support/Check.h"
#include "fusejit/Transforms/FieldData.h"
#include "fusejit/Transforms/Flatten.h"

#include <atomic>

namespace fusejit {
namespace {

// What `__setstate__` takes and makes are fields of a state, since only a state can hold objects.
constexpr const char *savedField = "saved";
constexpr const char *restoredField = "restored";

// Loading takes no deadline, so these bound the turns of loops and the long kernels that it runs.
constexpr int64_t mostSteps = 2'000'000;
constexpr std::chrono::seconds mostTime(60);

/// state.restored = new object; state.restored.__setstate__(state.saved)
Function restorerOf(const std::string &className) {
  Function function{std::make_unique<Graph>()};
  Block &block = function.graph->block();
  auto append = [&](const char *kind, std::vector<Value *> inputs, std::string name) {
    Node *node = block.append(function.graph->create(kind, inputs));
    node->set("name", Datum(std::move(name)));
    return node;
  };
  Value *state = block.addInput(Type::ofClass("State"));
  Value *object = append("prim::CreateObject", {}, className)->addOutput(Type::ofClass(className));
  append("prim::SetAttr", {state, object}, restoredField);
  Value *saved = append("prim::GetAttr", {state}, savedField)->addOutput({});
  block.addOutput(append("prim::CallMethod", {object, saved}, "__setstate__")->addOutput({}));
  return function;
}

Dict runSetState(Engine &engine, const Program &program, const std::string &className, Datum saved,
                 const CallOptions &limits) {
  std::unique_ptr<Graph> graph = inlineCalls(program, restorerOf(className));
  liftClosures(*graph);
  checkOpsAreKnown(*graph, engine.specializing);
  Method method(engine, std::move(graph), {});
  Workspace workspace(engine);
  State state;
  state.fields = newState(
      {{std::string(savedField), std::string(restoredField)}, {std::move(saved), Datum()}});
  method.runRoutine(workspace, Signature(), state, limits);
  return toDatum(state.fields.itemsOf(Type::Kind::Class).back()).get<Dict>();
}

} // namespace

void restoreSavedStates(Engine &engine, Program &program) {
  std::optional<FieldData> data;
  std::atomic<int64_t> steps = 0;
  auto start = std::chrono::steady_clock::now();
  CallOptions limits{.cancelled = [&] {
    if (++steps > mostSteps || std::chrono::steady_clock::now() - start > mostTime)
      fail("restoring the model's state takes more than the limit of {} steps or {} seconds",
           mostSteps, mostTime.count());
    return false;
  }};
  // An object comes before those that it holds, which have to be whole first.
  for (size_t index = program.objects.size(); index-- > 0;) {
    Object &object = *program.objects[index];
    if (!object.savedState)
      continue;
    if (!data)
      data.emplace(program);
    withPlace(qualify(object.className, "__setstate__"), [&] {
      setFields(
          program, object,
          runSetState(engine, program, object.className, data->of(*object.savedState), limits));
    });
    object.savedState.reset();
  }
}

} // namespace fusejit
