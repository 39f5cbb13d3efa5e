find_package(CLI11 REQUIRED)
llvm_map_components_to_libnames(backends X86CodeGen AArch64CodeGen)

add_executable(fusejit-opt Main.cpp)
target_include_directories(fusejit-opt SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(fusejit-opt PRIVATE fusejitDriver CLI11::CLI11 ${backends})
target_link_options(fusejit-opt PRIVATE LINKER:--gc-sections)
