fusejit_unittest(Ops
  USES Ops
  SOURCES
    ArithmeticTest.cpp
    BuilderTest.cpp
    KnownElementsTest.cpp
    RegistryTest.cpp
    SchemaTest.cpp
)
target_compile_definitions(OpsTests PRIVATE FUSEJIT_OPS_PAGE="${PROJECT_SOURCE_DIR}/docs/ops.md")
