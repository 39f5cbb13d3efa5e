cmake_minimum_required(VERSION 4.4)
project(fusejit VERSION 0.1.0 LANGUAGES C CXX)

option(FUSEJIT_BUILD_TESTS "Build the unit tests, benchmarks and examples" OFF)
option(FUSEJIT_BUILD_PYTHON "Build the Python extension" OFF)
option(FUSEJIT_BUILD_FUZZERS "Link the fuzz targets with libFuzzer; see fuzz/run" OFF)
option(FUSEJIT_WERROR "Treat compiler warnings as errors" OFF)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Building fusejit needs GCC 16, but ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_VERSION}. Set CC and CXX to choose another.")
endif()

foreach(language C CXX)
  set(CMAKE_${language}_STANDARD 23)
  set(CMAKE_${language}_STANDARD_REQUIRED ON)
  set(CMAKE_${language}_EXTENSIONS OFF)
endforeach()
# There are no modules, and scanning for them would read each file twice and defeat ccache.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(LLVM 22.1 CONFIG QUIET HINTS /usr/lib/llvm-22/lib/cmake/llvm)
if(NOT LLVM_FOUND)
  message(FATAL_ERROR "Building fusejit needs LLVM 22.1 with its development files. On Debian 12, "
                      "`./dev setup` in a checkout installs it and the rest of "
                      "requirements/debian.txt. Elsewhere, set LLVM_DIR to the folder of "
                      "LLVMConfig.cmake, for pip as CMAKE_ARGS=-DLLVM_DIR=FOLDER.")
endif()
include(cmake/Components.cmake)
add_subdirectory(lib)

# A wheel holds only the extension, which links the components itself.
if(NOT SKBUILD)
  include(cmake/SharedLibrary.cmake)
  add_subdirectory(tools/fusejit)
  add_subdirectory(tools/fusejit-opt)
  include(cmake/Install.cmake)
endif()

if(FUSEJIT_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(FUSEJIT_BUILD_TESTS OR FUSEJIT_BUILD_FUZZERS)
  add_subdirectory(fuzz)
endif()

if(FUSEJIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(unittests)
  # These start programs of their own, which an emulator does not cover.
  if(NOT CMAKE_CROSSCOMPILING)
    add_subdirectory(bench)
    add_subdirectory(examples)
    add_subdirectory(test)
  endif()
  # An ordinary program cannot link a sanitized library.
  if(NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_BUILD_TYPE STREQUAL Sanitize)
    add_test(NAME Install COMMAND ${PROJECT_SOURCE_DIR}/cmake/check-install ${PROJECT_BINARY_DIR})
  endif()
endif()
