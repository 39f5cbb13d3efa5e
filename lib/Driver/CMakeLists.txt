fusejit_component(Driver
  USES Import Transforms LLVM Runtime
  SOURCES
    KernelCache.cpp
    Module.cpp
    Pipeline.cpp
    PlanCache.cpp
    Signature.cpp
)
