# A user's project, which ../check-install builds against an installed fusejit.
cmake_minimum_required(VERSION 4.4)
project(consumer LANGUAGES C CXX)

find_package(fusejit 0.1 REQUIRED)
add_executable(from-c softmax.c)
add_executable(from-cpp Softmax.cpp)
target_link_libraries(from-c PRIVATE fusejit::fusejit)
target_link_libraries(from-cpp PRIVATE fusejit::fusejit)
