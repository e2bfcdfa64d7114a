# The patchkern command. It uses only the library's public API.
enable_language(CXX)
find_package(benchmark REQUIRED)
find_package(OpenMP COMPONENTS C)
find_library(CSV_LIBRARY csv REQUIRED)
find_package(dnnl 3 CONFIG QUIET)

# The built-in table, as the initialiser of a char array.
file(READ layers/layers.tsv table HEX)
string(REGEX REPLACE "(..)" "0x\\1," table "${table}")
file(CONFIGURE OUTPUT layers.tsv.inc CONTENT "${table}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS layers/layers.tsv)

# The readers of layers, which the fuzz target shares.
file(GLOB layer_sources CONFIGURE_DEPENDS layers/*.c)
add_library(patchkern_layers STATIC support.c ${layer_sources})
target_include_directories(patchkern_layers PUBLIC . PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(patchkern_layers PUBLIC _GNU_SOURCE)
target_link_libraries(patchkern_layers PUBLIC patchkern_static ${CSV_LIBRARY} m)

file(GLOB sources CONFIGURE_DEPENDS *.c engines/*.c output/*.c timing/*.c timing/*.cpp)
list(FILTER sources EXCLUDE REGEX "(support|onednn)\\.c$")
add_executable(patchkern_command ${sources})
set_target_properties(patchkern_command PROPERTIES OUTPUT_NAME patchkern)
target_link_libraries(patchkern_command PRIVATE patchkern_layers benchmark::benchmark
                      $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_C>)
# The machine is measured, and the baseline built, at full speed whatever the build type.
set_source_files_properties(timing/machine.c PROPERTIES COMPILE_OPTIONS -O2)
function(patchkern_add_loops lanes)
  add_library(patchkern_loops_${lanes} OBJECT loops/loops.c)
  target_compile_definitions(patchkern_loops_${lanes} PRIVATE LANES=${lanes} LOOPS=loops_of_${lanes})
  target_compile_options(patchkern_loops_${lanes} PRIVATE -O2 -ffp-contract=fast ${ARGN})
  target_link_libraries(patchkern_loops_${lanes} PRIVATE patchkern_layers)
  target_link_libraries(patchkern_command PRIVATE patchkern_loops_${lanes})
endfunction()
patchkern_add_loops(4)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  patchkern_add_loops(8 -mavx2 -mfma)
  patchkern_add_loops(16 -mavx512f -mfma)
endif()

# oneDNN must take its thread count from the OpenMP runtime that we use.
if(dnnl_FOUND AND OpenMP_C_FOUND AND DNNL_CPU_RUNTIME STREQUAL "OMP")
  message(STATUS "patchkern bench compares with oneDNN ${dnnl_VERSION}")
  target_sources(patchkern_command PRIVATE engines/onednn.c)
  target_compile_definitions(patchkern_command PRIVATE HAVE_ONEDNN)
  # conda's oneDNN needs the newer libstdc++ and libgomp beside it, so its folder is searched first.
  get_target_property(dnnl_file DNNL::dnnl LOCATION)
  cmake_path(GET dnnl_file PARENT_PATH dnnl_folder)
  target_include_directories(patchkern_command SYSTEM PRIVATE
                             $<TARGET_PROPERTY:DNNL::dnnl,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_options(patchkern_command PRIVATE -L${dnnl_folder} LINKER:-rpath,${dnnl_folder})
  target_link_libraries(patchkern_command PRIVATE dnnl)
else()
  message(STATUS "patchkern bench has no peer: oneDNN 3 on OpenMP is not on CMAKE_PREFIX_PATH")
  target_sources(patchkern_command PRIVATE engines/no_onednn.c)
endif()

install(TARGETS patchkern_command)

add_subdirectory(dsp)
