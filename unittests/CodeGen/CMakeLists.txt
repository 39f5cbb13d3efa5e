fusejit_unittest(CodeGen
  USES Driver
  SOURCES
    Compiled.cpp
    RandomProgram.cpp
    RandomProgramTest.cpp
    ScalarOpTest.cpp
)
