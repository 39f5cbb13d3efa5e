fusejit_unittest(IR
  USES IR
  SOURCES
    GraphTest.cpp
    TextTest.cpp
    TypeTest.cpp
    VerifierTest.cpp
)
