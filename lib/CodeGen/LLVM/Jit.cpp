// The only file that uses ORC. It links object code that Backend has already generated.

#include "fusejit/CodeGen/LLVM/Jit.h"

#include "Backend.h"
#include "DiskCache.h"
#include "Emitter.h"
#include "PerfMap.h"

#include "fusejit/Support/Check.h"

#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/Debugging/ELFDebugObjectPlugin.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>

#include <atomic>
#include <map>
#include <mutex>

namespace fusejit {
namespace {

void check(llvm::Error error) {
  if (error)
    fail("cannot load generated code: {}", llvm::toString(std::move(error)));
}

template <typename T>
T take(llvm::Expected<T> result) {
  check(result.takeError());
  return std::move(*result);
}

} // namespace

class Jit::Session {
public:
  Session(const Target &target, const CacheOptions &options) : target(target), cache(options) {
    emit::initializeHostBackend();
    jit = take(llvm::orc::LLJITBuilder()
                   .setPlatformSetUp(llvm::orc::setUpInactivePlatform)
                   .setLinkProcessSymbolsByDefault(false)
                   .create());
    // Failed lookups return the same errors, and the default reporter would print them.
    jit->getExecutionSession().setErrorReporter(llvm::consumeError);
    if (publishesNames)
      registerWithDebuggers();
    llvm::orc::SymbolMap symbols;
    for (const auto &[name, address] : emit::libraryFunctions())
      symbols[jit->mangleAndIntern(name)] = {llvm::orc::ExecutorAddr::fromPtr(address),
                                             llvm::JITSymbolFlags::Exported};
    check(jit->getMainJITDylib().define(llvm::orc::absoluteSymbols(std::move(symbols))));
  }

  /// Gives the kernel's symbol and address. Equal kernels share both, and each needs its remove().
  std::pair<std::string, KernelFunction> add(const kernel::Kernel &kernel, std::string_view label) {
    emit::Backend backend(target);
    std::string name = fmt::format("fusejit_{}", label);
    for (const emit::Tile &tile : emit::emitKernel(backend.module(), name, kernel, target))
      addTile(tile);
    std::string key = emit::digestOf(backend.describe());
    llvm::Function *function = backend.module().getFunction(name);
    name += "_" + key.substr(0, digitsInSymbol);
    function->setName(name);
    auto [object, wasCached] = objectOf(backend, key);
    cacheHits += wasCached;
    std::scoped_lock lock(mutex);
    auto found = loaded.find(name);
    if (found == loaded.end())
      found = loaded.emplace(name, link(name, std::move(object))).first;
    ++found->second.users;
    return {name, found->second.function};
  }

  void remove(const std::string &name) {
    std::scoped_lock lock(mutex);
    auto found = loaded.find(name);
    if (--found->second.users > 0)
      return;
    llvm::consumeError(found->second.tracker->remove());
    loaded.erase(found);
    jit->getExecutionSession().getSymbolStringPool()->clearDeadEntries();
  }

  std::atomic<int64_t> cacheHits = 0;

private:
  static constexpr size_t digitsInSymbol = 16;
  struct Loaded {
    KernelFunction function;
    llvm::orc::ResourceTrackerSP tracker;
    int users = 0;
  };

  /// The key covers the LLVM IR itself, so no change to a schedule can meet a stale entry. Emitting
  /// that takes a small part of the time that the cache saves.
  std::pair<std::unique_ptr<llvm::MemoryBuffer>, bool> objectOf(emit::Backend &backend,
                                                                const std::string &key) const {
    std::optional<std::string> object = cache.find(key);
    bool wasCached = object.has_value();
    if (!wasCached) {
      backend.optimize();
      object = backend.generate(llvm::CodeGenFileType::ObjectFile);
      cache.store(key, *object);
    }
    return {llvm::MemoryBuffer::getMemBufferCopy(*object), wasCached};
  }

  void registerWithDebuggers() {
    llvm::Error error = llvm::Error::success();
    auto plugin = std::make_shared<llvm::orc::ELFDebugObjectPlugin>(
        jit->getExecutionSession(), /*RequireDebugSections=*/false, /*AutoRegisterCode=*/true,
        error);
    check(std::move(error));
    llvm::cast<llvm::orc::ObjectLinkingLayer>(jit->getObjLinkingLayer())
        .addPlugin(std::move(plugin));
  }

  Loaded link(const std::string &name, std::unique_ptr<llvm::MemoryBuffer> object) {
    uint64_t size = publishesNames ? emit::codeSizeOf(*object) : 0;
    auto tracker = jit->getMainJITDylib().createResourceTracker();
    check(jit->addObjectFile(tracker, std::move(object)));
    llvm::Expected<llvm::orc::ExecutorAddr> found = jit->lookup(name);
    // A symbol that failed to link, as when memory ran out, would stay and fail every later try.
    if (!found)
      llvm::consumeError(tracker->remove());
    llvm::orc::ExecutorAddr address = take(std::move(found));
    if (publishesNames)
      emit::addToPerfMap(name, address.getValue(), size);
    return {address.toPtr<KernelFunction>(), tracker};
  }

  /// There are few tiles, and they stay for the whole session.
  void addTile(const emit::Tile &tile) {
    std::scoped_lock tilesLock(tilesMutex);
    if (tiles.contains(tile))
      return;
    emit::Backend backend(target);
    emit::emitTile(backend.module(), tile, target);
    auto object = objectOf(backend, emit::digestOf(backend.describe())).first;
    std::scoped_lock lock(mutex);
    // A tracker that is dropped hands its code to the library's own.
    link(tile.name(), std::move(object));
    tiles.insert(tile);
  }

  Target target;
  emit::DiskCache cache;
  /// To perf and gdb. That leaves a file behind and keeps a copy of each object, so it is asked
  /// for.
  bool publishesNames = secure_getenv("FUSEJIT_SYMBOLS") != nullptr;
  std::mutex mutex, tilesMutex;
  std::unique_ptr<llvm::orc::LLJIT> jit;
  /// Declared after the JIT, which its trackers must not outlive.
  std::map<std::string, Loaded> loaded;
  std::set<emit::Tile> tiles;
};

Jit::Jit(const Target &target, const CacheOptions &cache) {
  if (!target.runsOnHost())
    fail("this CPU cannot run {} code", target.name);
  session = std::make_shared<Session>(target, cache);
}

std::shared_ptr<const KernelFunction> Jit::compile(const kernel::Kernel &kernel,
                                                   std::string_view label) const {
  auto [name, function] = session->add(kernel, label);
  struct Code {
    KernelFunction function;
    std::shared_ptr<Session> session;
    std::string name;
    ~Code() { session->remove(name); }
  };
  auto code = std::make_shared<Code>(function, session, std::move(name));
  return {code, &code->function};
}

int64_t Jit::cacheHits() const { return session->cacheHits; }

} // namespace fusejit
