find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)
find_package(dlpack REQUIRED)

nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS
  src/Arguments.cpp
  src/Call.cpp
  src/Extension.cpp
  src/HostOps.cpp
  src/NumPy.cpp
  src/Results.cpp
  src/Testing.cpp
  src/Torch.cpp
)
target_compile_definitions(_native PRIVATE FUSEJIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(_native PRIVATE fusejitDriver Python::NumPy dlpack::dlpack)
# An interpreter may bring an older libstdc++, and a wheel may not ask for a recent one.
target_link_options(_native PRIVATE -static-libstdc++)
fusejit_limit_exports(_native ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
install(TARGETS _native LIBRARY DESTINATION fusejit COMPONENT python)

# Makes <build>/python an importable copy of the package.
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY fusejit)
foreach(source __init__.py _host_op.py _load.py _pickling.py _torch_backend.py _torch_ir.py
               _torch_region.py)
  configure_file(fusejit/${source} fusejit/${source} COPYONLY)
endforeach()
