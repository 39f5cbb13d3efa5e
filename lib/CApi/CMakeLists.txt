find_package(dlpack REQUIRED)

fusejit_component(CApi
  USES Driver
  LINKS dlpack::dlpack
  SOURCES
    Boundary.cpp
    Calls.cpp
    Modules.cpp
    Values.cpp
)
set_source_files_properties(Boundary.cpp PROPERTIES COMPILE_DEFINITIONS
                                                    FUSEJIT_VERSION="${PROJECT_VERSION}")
