fusejit_unittest(Driver
  USES Driver
  SOURCES
    AllocationCounter.cpp
    AllocationTest.cpp
    HostTest.cpp
    ModuleTest.cpp
    PlanCacheTest.cpp
    RoutineTest.cpp
)
