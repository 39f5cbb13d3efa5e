fusejit_unittest(Runtime
  USES Runtime
  SOURCES
    MemoryPlannerTest.cpp
    NativeStepsTest.cpp
    RangesTest.cpp
    ThreadsTest.cpp
)
