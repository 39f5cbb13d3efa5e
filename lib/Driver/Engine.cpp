#include "Engine.h"

#include "fusejit/Ops/Nodes.h"
#include "fusejit/Support/Check.h"

#include <algorithm>

namespace fusejit {

Engine::Engine(const Options &options)
    : target(Target::named(options.target)), verifyEach(options.verify),
      threadLimit(Threads(options.threads, options.executor).count()), executor(options.executor),
      allocator(options.allocator), dynamicDimensions(options.dynamicDimensions),
      isStrict(options.strict), arenaLimit(options.arenaLimit),
      testHooks(options.testHooks ? *options.testHooks : TestHooks()),
      kernels(target, options.cache) {
  kernels.onProgress = options.onProgress;
  if (allocator && (!allocator->allocate || !allocator->free))
    fail("an allocator needs both of its functions");
  specializing.hasThreads = threadLimit > 1 && !executor;
  specializing.onOp = testHooks.onReach;
  for (const HostOp &op : options.hostOps)
    withPlace(fmt::format("the host op '{}'", op.schema), [&] {
      Schema schema = Schema::parse(op.schema);
      std::string name = schema.name;
      if (static_cast<bool>(op.callback) == !op.composition.empty())
        fail("it needs either a callback or a composition");
      if (OpRegistry::builtin().knows(name) || name.starts_with("prim::") || hostOps.contains(name))
        fail("there is already an op of that name");
      if (std::ranges::any_of(schema.arguments, &Schema::Argument::writesContainer))
        fail("a callback gets copies of lists and dicts, and cannot change them");
      if (op.callback)
        specializing.hostOps.insert(name);
      hostOps.emplace(name, Host{std::move(schema), op});
    });
}

} // namespace fusejit
