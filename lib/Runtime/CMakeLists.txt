find_package(TBB REQUIRED)

fusejit_component(Runtime
  USES IR
  LINKS TBB::tbb
  SOURCES
    Frame.cpp
    MemoryPlanner.cpp
    NativeSteps.cpp
    Plan.cpp
    Threads.cpp
)
