# patchkern_graph_bench times whole graphs against oneDNN, changes of layout against memcpy, and
# compiling.
add_executable(patchkern_graph_bench main.c blocks.c growth.c layouts.c nodes.c)
target_link_libraries(patchkern_graph_bench PRIVATE patchkern_bench)
get_target_property(definitions patchkern_bench COMPILE_DEFINITIONS)
if(HAVE_ONEDNN IN_LIST definitions)
  target_sources(patchkern_graph_bench PRIVATE onednn.c)
  target_include_directories(patchkern_graph_bench SYSTEM PRIVATE
                             $<TARGET_PROPERTY:DNNL::dnnl,INTERFACE_INCLUDE_DIRECTORIES>)
else()
  target_sources(patchkern_graph_bench PRIVATE no_onednn.c)
endif()
