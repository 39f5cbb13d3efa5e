fusejit_unittest(Transforms
  USES Transforms
  SOURCES
    AliasAnalysisTest.cpp
    FuseTest.cpp
)
