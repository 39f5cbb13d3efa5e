find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(fusejit-cli Check.cpp Inputs.cpp Main.cpp Outputs.cpp Profile.cpp Progress.cpp RandomTensor.cpp Timing.cpp)
target_compile_definitions(fusejit-cli PRIVATE FUSEJIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(fusejit-cli PRIVATE fusejit fmt::fmt CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(fusejit-cli PROPERTIES OUTPUT_NAME fusejit)
