# libfusejit.so: every component, with LLVM linked in statically.
get_property(components GLOBAL PROPERTY FUSEJIT_COMPONENTS)
list(TRANSFORM components REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
add_library(fusejit SHARED ${objects})
target_include_directories(fusejit PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(fusejit PRIVATE ${components})
set_target_properties(fusejit PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
fusejit_limit_exports(fusejit ${CMAKE_CURRENT_LIST_DIR}/exports.map)
