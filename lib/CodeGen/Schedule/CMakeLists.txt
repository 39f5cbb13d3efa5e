fusejit_component(Schedule
  USES IR
  SOURCES
    Blocks.cpp
    Contraction.cpp
    KernelPrinter.cpp
    LoopShapes.cpp
    Lowering.cpp
    Nest.cpp
    Passes.cpp
    Schedule.cpp
    Scopes.cpp
    Sweep.cpp
    Terms.cpp
    Transposition.cpp
    VectorMath.cpp
    Vectorize.cpp
)
