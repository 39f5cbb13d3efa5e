fusejit_unittest(Runtime
  USES Runtime
  SOURCES
    CpuQuotaTest.cpp
    MemoryPlannerTest.cpp
    NativeStepsTest.cpp
    RangesTest.cpp
    ThreadsTest.cpp
)
