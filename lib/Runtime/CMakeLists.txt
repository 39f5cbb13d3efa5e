find_package(TBB REQUIRED)

fusejit_component(Runtime
  USES IR
  LINKS TBB::tbb
  SOURCES
    CpuQuota.cpp
    Frame.cpp
    GuardPages.cpp
    MemoryPlanner.cpp
    NativeSteps.cpp
    Plan.cpp
    StepSummary.cpp
    Threads.cpp
)
