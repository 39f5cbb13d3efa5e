add_executable(embed sentence_similarity/Embed.cpp)
target_link_libraries(embed PRIVATE fusejit)

add_custom_target(examples DEPENDS embed)
