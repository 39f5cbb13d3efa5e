fusejit_unittest(IR
  USES IR
  SOURCES
    AssumptionsTest.cpp
    GraphTest.cpp
    IndexTest.cpp
    PrimitivesTest.cpp
    ScalarOpTest.cpp
    TextTest.cpp
    TypeTest.cpp
    VerifierTest.cpp
)
