find_package(benchmark REQUIRED)

add_executable(fusejit-bench CallOverhead.cpp Forks.cpp Harness.cpp Machine.cpp Matmul.cpp
                             Streaming.cpp)
target_link_libraries(fusejit-bench PRIVATE fusejit fmt::fmt benchmark::benchmark_main)
# The peaks must use the same instructions as generated kernels.
set_source_files_properties(Machine.cpp PROPERTIES COMPILE_OPTIONS "-march=native;-ffp-contract=fast")

# One iteration of each shows that they all still run.
add_test(NAME Benchmarks COMMAND fusejit-bench --benchmark_min_time=0)

add_executable(fusejit-serving serving/OnnxRuntime.cpp serving/Serving.cpp)
target_link_libraries(fusejit-serving PRIVATE fusejit fmt::fmt ${CMAKE_DL_LIBS})

add_executable(fusejit-interfaces Interfaces.cpp)
target_link_libraries(fusejit-interfaces PRIVATE fusejit fmt::fmt)
