fusejit_unittest(Transforms
  USES Transforms
  SOURCES
    FuseTest.cpp
)
