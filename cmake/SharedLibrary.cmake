# libfusejit.so: every component, with LLVM linked in statically.
get_property(components GLOBAL PROPERTY FUSEJIT_COMPONENTS)
list(TRANSFORM components REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
add_library(fusejit SHARED ${objects})
add_library(fusejit::fusejit ALIAS fusejit)
include(GNUInstallDirs)
set(headers Driver/HostOp.h Driver/Module.h)
foreach(name Allocator CacheOptions CallOptions DType Datum Error Executor ModelSource Scalar Tensor
             TensorFile)
  list(APPEND headers Support/${name}.h)
endforeach()
list(TRANSFORM headers PREPEND include/fusejit/)
target_sources(fusejit PUBLIC FILE_SET HEADERS BASE_DIRS include FILES include/fusejit.h ${headers})
# The public headers ask less than the sources do, since they go into other programs.
target_compile_features(fusejit INTERFACE cxx_std_20)
target_link_libraries(fusejit PRIVATE ${components})
# Before 1.0, a minor release may change the C++ interface.
set_target_properties(fusejit PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
                      VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
# Threads and their thread-local objects may still run its code after the host's dlclose.
target_link_options(fusejit PRIVATE LINKER:-z,nodelete)
fusejit_limit_exports(fusejit ${CMAKE_CURRENT_LIST_DIR}/exports.map)
