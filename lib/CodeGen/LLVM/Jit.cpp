// The only file that uses ORC. It links object code that Backend has already generated.

#include "fusejit/CodeGen/LLVM/Jit.h"

#include "Backend.h"
#include "Emitter.h"

#include "fusejit/Support/Check.h"

#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>

#include <atomic>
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
  explicit Session(const Target &target) : target(target) {
    emit::initializeHostBackend();
    jit = take(llvm::orc::LLJITBuilder()
                   .setPlatformSetUp(llvm::orc::setUpInactivePlatform)
                   .setLinkProcessSymbolsByDefault(false)
                   .create());
    // Failed lookups return the same errors, and the default reporter would print them.
    jit->getExecutionSession().setErrorReporter(llvm::consumeError);
    llvm::orc::SymbolMap symbols;
    for (const auto &[name, address] : emit::libraryFunctions())
      symbols[jit->mangleAndIntern(name)] = {llvm::orc::ExecutorAddr::fromPtr(address),
                                             llvm::JITSymbolFlags::Exported};
    check(jit->getMainJITDylib().define(llvm::orc::absoluteSymbols(std::move(symbols))));
  }

  std::pair<KernelFunction, llvm::orc::ResourceTrackerSP> add(const kernel::Kernel &kernel) {
    std::string name = fmt::format("kernel{}", kernels++);
    emit::Backend backend(target);
    for (const emit::Tile &tile : emit::emitKernel(backend.module(), name, kernel, target))
      addTile(tile);
    auto object = finish(backend);
    std::scoped_lock lock(mutex);
    auto tracker = jit->getMainJITDylib().createResourceTracker();
    check(jit->addObjectFile(tracker, std::move(object)));
    return {take(jit->lookup(name)).toPtr<KernelFunction>(), tracker};
  }

  void remove(const llvm::orc::ResourceTrackerSP &tracker) {
    std::scoped_lock lock(mutex);
    llvm::consumeError(tracker->remove());
    jit->getExecutionSession().getSymbolStringPool()->clearDeadEntries();
  }

private:
  static std::unique_ptr<llvm::MemoryBuffer> finish(emit::Backend &backend) {
    backend.optimize();
    return llvm::MemoryBuffer::getMemBufferCopy(
        backend.generate(llvm::CodeGenFileType::ObjectFile));
  }

  /// There are few tiles, and they stay for the whole session.
  void addTile(const emit::Tile &tile) {
    std::scoped_lock tilesLock(tilesMutex);
    if (tiles.contains(tile))
      return;
    emit::Backend backend(target);
    emit::emitTile(backend.module(), tile, target);
    auto object = finish(backend);
    std::scoped_lock lock(mutex);
    check(jit->addObjectFile(std::move(object)));
    tiles.insert(tile);
  }

  Target target;
  std::atomic<uint64_t> kernels = 0;
  std::mutex mutex, tilesMutex;
  std::unique_ptr<llvm::orc::LLJIT> jit;
  std::set<emit::Tile> tiles;
};

Jit::Jit(const Target &target) {
  if (!target.runsOnHost())
    fail("this CPU cannot run {} code", target.name);
  session = std::make_shared<Session>(target);
}

std::shared_ptr<const KernelFunction> Jit::compile(const kernel::Kernel &kernel) const {
  auto [function, tracker] = session->add(kernel);
  struct Code {
    KernelFunction function;
    /// Declared before the tracker, which must not outlive it.
    std::shared_ptr<Session> session;
    llvm::orc::ResourceTrackerSP tracker;
    ~Code() { session->remove(tracker); }
  };
  auto code = std::make_shared<Code>(function, session, std::move(tracker));
  return {code, &code->function};
}

} // namespace fusejit
