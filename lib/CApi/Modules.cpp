// Loading modules, and describing them.

#include "Boundary.h"

#include "fusejit/Support/Check.h"

using namespace fusejit;
using namespace fusejit::capi;

namespace {

std::string textOr(const char *text) { return text ? text : ""; }

Datum callHost(const fusejit_host_op &op, std::span<const Datum> arguments) {
  std::vector<const fusejit_value *> lent;
  for (const Datum &argument : arguments)
    lent.push_back(lend(argument));
  // An earlier failure's message must not pass for this one's.
  fusejit_fail("the callback failed");
  fusejit_value *result = nullptr;
  fusejit_status status = op.callback(op.context, lent.data(), lent.size(), &result);
  std::unique_ptr<Datum> owned(reinterpret_cast<Datum *>(result));
  if (status == FUSEJIT_CANCELLED)
    throw Cancelled("the callback cancelled the call");
  if (status != FUSEJIT_OK)
    throw Error(fusejit_last_error());
  return owned ? std::move(*owned) : Datum();
}

HostOp convert(const fusejit_host_op &op) {
  HostOp converted{notNull(op.schema, "a host op's schema"), {}, textOr(op.composition)};
  if (op.callback)
    converted.callback = std::bind_front(callHost, op);
  return converted;
}

Executor convert(const fusejit_executor &host) {
  notNull(host.run, "the executor's function");
  using Task = std::function<void(int)>;
  return {host.concurrency, [host](int count, const Task &task) {
            auto call = [](void *argument, int n) { (*static_cast<Task *>(argument))(n); };
            host.run(host.context, count, call, const_cast<Task *>(&task));
          }};
}

Allocator convert(const fusejit_allocator &host) {
  return {std::bind_front(notNull(host.allocate, "the allocator's allocate"), host.context),
          std::bind_front(notNull(host.free, "the allocator's free"), host.context)};
}

Options convert(const fusejit_options *pointer) {
  fusejit_options given = readSizedStruct(pointer);
  Options options{.threads = given.threads,
                  .target = textOr(given.target),
                  .verify = given.verify,
                  .strict = given.strict};
  for (const auto &[input, dim, name] :
       arrayOf(given.dynamic_dimensions, given.dynamic_dimension_count, "dynamic_dimensions"))
    options.dynamicDimensions.push_back(
        {notNull(input, "a dynamic dimension's input"), dim, textOr(name)});
  for (const fusejit_host_op &op : arrayOf(given.host_ops, given.host_op_count, "host_ops"))
    options.hostOps.push_back(convert(op));
  if (given.executor)
    options.executor = std::make_shared<Executor>(convert(*given.executor));
  if (given.allocator)
    options.allocator = std::make_shared<Allocator>(convert(*given.allocator));
  if (given.arena_limit)
    options.arenaLimit = *given.arena_limit;
  if (given.cache_dir)
    options.cache.folder = given.cache_dir;
  if (given.cache_limit)
    options.cache.limit = *given.cache_limit;
  if (given.on_progress)
    options.onProgress = std::bind_front(given.on_progress, given.progress_context);
  return options;
}

void add(Dict &dict, std::string key, Datum value) {
  dict.keys.emplace_back(std::move(key));
  dict.values.push_back(std::move(value));
}

template <typename Range>
List listOf(const Range &items) {
  return {std::vector<Datum>(items.begin(), items.end())};
}

Dict describeAll(const std::vector<Parameter> &parameters) {
  Dict all;
  for (const Parameter &parameter : parameters) {
    Dict fields;
    add(fields, "type", parameter.type);
    add(fields, "description", parameter.description);
    if (parameter.dtype)
      add(fields, "dtype", std::string(toString(*parameter.dtype)));
    if (parameter.sizes)
      add(fields, "sizes", listOf(*parameter.sizes));
    if (parameter.defaultValue)
      add(fields, "default", *parameter.defaultValue);
    add(all, parameter.name, std::move(fields));
  }
  return all;
}

} // namespace

fusejit_status fusejit_load(const char *path, const fusejit_options *options,
                            fusejit_module **result) {
  return handOver(__func__, result,
                  [&] { return Module::load(notNull(path, "path"), convert(options)); });
}

fusejit_status fusejit_load_bytes(const void *bytes, size_t size, const char *origin,
                                  const fusejit_options *options, fusejit_module **result) {
  return handOver(__func__, result, [&] {
    std::span contents = arrayOf(static_cast<const char *>(bytes), size, "bytes");
    return Module::loadBytes({{contents.data(), size}, textOr(origin)}, convert(options));
  });
}

fusejit_status fusejit_method(const fusejit_module *module, const char *name,
                              fusejit_module **result) {
  return handOver(__func__, result, [&] { return unwrap(module).method(notNull(name, "name")); });
}

fusejit_status fusejit_with_new_state(const fusejit_module *module, fusejit_module **result) {
  return handOver(__func__, result, [&] { return unwrap(module).withNewState(); });
}

void fusejit_free_module(fusejit_module *module) { delete reinterpret_cast<Module *>(module); }

fusejit_status fusejit_methods(const fusejit_module *module, fusejit_value **result) {
  return handOver(__func__, result, [&] { return listOf(unwrap(module).methods()); });
}

fusejit_status fusejit_inputs(const fusejit_module *module, fusejit_value **result) {
  return handOver(__func__, result, [&] { return describeAll(unwrap(module).parameters()); });
}

fusejit_status fusejit_outputs(const fusejit_module *module, fusejit_value **result) {
  return handOver(__func__, result, [&] { return describeAll(unwrap(module).outputs()); });
}

fusejit_status fusejit_extra_files(const fusejit_module *module, fusejit_value **result) {
  return handOver(__func__, result, [&] {
    Dict files;
    for (auto &[name, contents] : unwrap(module).extraFiles())
      add(files, name, std::move(contents));
    return files;
  });
}

fusejit_status fusejit_get_stats(const fusejit_module *module, fusejit_stats *result) {
  return guarded(__func__, [&] {
    size_t size = notNull(result, "result")->struct_size;
    checkSizedStruct(result, size, size);
    Statistics now = unwrap(module).statistics();
    fusejit_stats stats{size, now.compiles, now.kernels, now.cachedKernels, now.arenaBytes};
    std::memcpy(result, &stats, std::min(size, sizeof stats));
  });
}
