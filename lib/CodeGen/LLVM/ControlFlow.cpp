#include "Emitter.h"

namespace fusejit::emit {

llvm::BasicBlock *newBlock(Builder &builder, const char *name) {
  return llvm::BasicBlock::Create(builder.getContext(), name,
                                  builder.GetInsertBlock()->getParent());
}

Values emitLoop(Builder &builder, llvm::Value *begin, llvm::Value *end, llvm::Value *step,
                const Values &initial,
                llvm::function_ref<Values(llvm::Value *, const Values &)> body) {
  llvm::BasicBlock *before = builder.GetInsertBlock();
  llvm::BasicBlock *loop = newBlock(builder, "loop");
  llvm::BasicBlock *after = newBlock(builder, "after");
  builder.CreateCondBr(builder.CreateICmpSLT(begin, end), loop, after);
  auto merge = [&](llvm::Value *first) {
    llvm::PHINode *phi = builder.CreatePHI(first->getType(), 2);
    phi->addIncoming(first, before);
    return phi;
  };
  builder.SetInsertPoint(loop);
  llvm::PHINode *counter = merge(begin);
  Values current = llvm::to_vector_of<llvm::Value *>(llvm::map_range(initial, merge));
  Values next = body(counter, current);
  llvm::Value *advanced = builder.CreateNSWAdd(counter, step);
  builder.CreateCondBr(builder.CreateICmpSLT(advanced, end), loop, after);
  llvm::BasicBlock *latch = builder.GetInsertBlock();
  counter->addIncoming(advanced, latch);
  after->moveAfter(latch);
  builder.SetInsertPoint(after);
  Values last = llvm::to_vector_of<llvm::Value *>(llvm::map_range(initial, merge));
  for (size_t i = 0; i < next.size(); ++i)
    for (llvm::Value *phi : {current[i], last[i]})
      llvm::cast<llvm::PHINode>(phi)->addIncoming(next[i], latch);
  return last;
}

void emitIf(Builder &builder, llvm::Value *condition, llvm::function_ref<void()> body) {
  llvm::BasicBlock *then = newBlock(builder, "then");
  llvm::BasicBlock *after = newBlock(builder, "after");
  builder.CreateCondBr(condition, then, after);
  builder.SetInsertPoint(then);
  body();
  if (!builder.GetInsertBlock()->getTerminator())
    builder.CreateBr(after);
  after->moveAfter(builder.GetInsertBlock());
  builder.SetInsertPoint(after);
}

} // namespace fusejit::emit
