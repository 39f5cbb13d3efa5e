find_library(SLEEF_LIBRARY sleef REQUIRED)
# Static, so that another LLVM in the process cannot clash with this one.
llvm_map_components_to_libnames(llvm_libraries BitWriter OrcJIT OrcDebugging ScalarOpts nativecodegen)

fusejit_component(LLVM
  USES Schedule
  LINKS ${llvm_libraries} ${SLEEF_LIBRARY}
  SOURCES
    Arithmetic.cpp
    Backend.cpp
    ControlFlow.cpp
    DiskCache.cpp
    Emitter.cpp
    Jit.cpp
    Listings.cpp
    Memory.cpp
    PerfMap.cpp
    Tiles.cpp
)
set_property(SOURCE Backend.cpp PROPERTY COMPILE_DEFINITIONS FUSEJIT_VERSION="${PROJECT_VERSION}")
target_include_directories(fusejitLLVM SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
