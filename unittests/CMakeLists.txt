find_package(GTest REQUIRED)
add_subdirectory(Support)
add_subdirectory(IR)
add_subdirectory(Import)
