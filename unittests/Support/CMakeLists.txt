fusejit_unittest(Support
  USES Support
  SOURCES
    DatumTest.cpp
    DTypeTest.cpp
    ScalarTest.cpp
    TensorFileTest.cpp
    TensorTest.cpp
    WeightArenaTest.cpp
)
