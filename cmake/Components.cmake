find_package(fmt REQUIRED)

# The evaluator is the oracle for generated code, so the host compiler must not contract its sums.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
                    $<$<BOOL:${FUSEJIT_WERROR}>:-Werror>)
# Lets GCC inline within position-independent code, as Clang does.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)

# One layer of the compiler, as the static library fusejit<name>. USES names the layers below it.
function(fusejit_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;LINKS")
  list(TRANSFORM arg_USES PREPEND fusejit)
  add_library(fusejit${name} STATIC ${arg_SOURCES})
  target_include_directories(fusejit${name} PUBLIC ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(fusejit${name} PUBLIC ${arg_USES} fmt::fmt PRIVATE ${arg_LINKS})
  set_property(GLOBAL APPEND PROPERTY FUSEJIT_COMPONENTS fusejit${name})
endfunction()

# Makes a shared object export only what a version script names, and drops the code and the
# libraries left unused.
function(fusejit_limit_exports target script)
  target_link_options(${target} PRIVATE LINKER:--version-script=${script} LINKER:--gc-sections
                                        LINKER:-Bsymbolic-functions LINKER:--as-needed)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()

# The GoogleTest binary <name>Tests.
function(fusejit_unittest name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;LINKS")
  list(TRANSFORM arg_USES PREPEND fusejit)
  add_executable(${name}Tests ${arg_SOURCES})
  target_include_directories(${name}Tests PRIVATE ${PROJECT_SOURCE_DIR}/unittests)
  target_link_libraries(${name}Tests PRIVATE ${arg_USES} ${arg_LINKS} GTest::gmock GTest::gtest_main)
  set_target_properties(${name}Tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                ${PROJECT_BINARY_DIR}/unittests)
  add_test(NAME ${name} COMMAND ${name}Tests)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT FUSEJIT_CACHE_DIR=)
endfunction()
