add_subdirectory(Support)
add_subdirectory(IR)
add_subdirectory(Import)
add_subdirectory(Transforms)
