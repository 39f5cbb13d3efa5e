add_executable(embed sentence_similarity/Embed.cpp)
target_link_libraries(embed PRIVATE fusejit)

add_executable(c-softmax c_api/softmax.c)
target_link_libraries(c-softmax PRIVATE fusejit)

add_custom_target(examples DEPENDS embed c-softmax)
