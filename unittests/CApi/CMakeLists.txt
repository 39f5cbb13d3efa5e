fusejit_unittest(CApi
  LINKS fusejit
  SOURCES
    ../Driver/AllocationCounter.cpp
    CApiTest.cpp
)
