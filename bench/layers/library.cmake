# patchkern_layers: the readers of layers, which the command and a fuzz target share.
include_guard(GLOBAL)

# The built-in table, as the initialiser of a char array.
file(READ ${CMAKE_CURRENT_LIST_DIR}/layers.tsv table HEX)
string(REGEX REPLACE "(..)" "0x\\1," table "${table}")
file(CONFIGURE OUTPUT layers.tsv.inc CONTENT "${table}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/layers.tsv)

find_library(CSV_LIBRARY csv REQUIRED)
file(GLOB layer_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
add_library(patchkern_layers STATIC ${PROJECT_SOURCE_DIR}/bench/support.c ${layer_sources})
target_include_directories(patchkern_layers PUBLIC ${PROJECT_SOURCE_DIR}/bench
                           PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(patchkern_layers PUBLIC _GNU_SOURCE)
target_link_libraries(patchkern_layers PUBLIC patchkern_static ${CSV_LIBRARY} m)
