# The patchkern command. It uses only the library's public API.
enable_language(CXX)
find_package(benchmark REQUIRED)
find_package(OpenMP COMPONENTS C)
find_package(dnnl 3 CONFIG QUIET)

include(layers/library.cmake)

# All but main.c, so that tests can reach it.
file(GLOB sources CONFIGURE_DEPENDS *.c engines/*.c output/*.c timing/*.c timing/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(main|support|onednn|no_onednn)\\.c$")
add_library(patchkern_bench STATIC ${sources})
target_link_libraries(patchkern_bench PUBLIC patchkern_layers
                      PRIVATE benchmark::benchmark $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_C>)

if(PATCHKERN_OPENMP AND OpenMP_C_FOUND)
  target_compile_definitions(patchkern_bench PRIVATE LIBRARY_HAS_THREADS)
endif()

add_executable(patchkern_command main.c)
set_target_properties(patchkern_command PROPERTIES OUTPUT_NAME patchkern)
target_link_libraries(patchkern_command PRIVATE patchkern_bench)
install(TARGETS patchkern_command)

# The machine is measured, and the baseline built, at full speed whatever the build type.
set_source_files_properties(timing/machine.c PROPERTIES COMPILE_OPTIONS -O2)
function(patchkern_add_loops lanes)
  add_library(patchkern_loops_${lanes} OBJECT loops/loops.c)
  target_compile_definitions(patchkern_loops_${lanes} PRIVATE LANES=${lanes} LOOPS=loops_of_${lanes})
  target_compile_options(patchkern_loops_${lanes} PRIVATE -O2 -ffp-contract=fast ${ARGN})
  target_link_libraries(patchkern_loops_${lanes} PRIVATE patchkern_layers)
  target_link_libraries(patchkern_bench PRIVATE patchkern_loops_${lanes})
endfunction()
patchkern_add_loops(4)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  patchkern_add_loops(8 -mavx2 -mfma)
  patchkern_add_loops(16 -mavx512f -mfma)
endif()

# oneDNN must take its thread count from the OpenMP runtime that we use.
if(dnnl_FOUND AND OpenMP_C_FOUND AND DNNL_CPU_RUNTIME STREQUAL "OMP")
  message(STATUS "patchkern bench compares with oneDNN ${dnnl_VERSION}")
  target_sources(patchkern_bench PRIVATE engines/onednn.c)
  target_compile_definitions(patchkern_bench PUBLIC HAVE_ONEDNN)
  # conda's oneDNN needs the newer libstdc++ and libgomp beside it, so its folder is searched first.
  get_target_property(dnnl_file DNNL::dnnl LOCATION)
  cmake_path(GET dnnl_file PARENT_PATH dnnl_folder)
  target_include_directories(patchkern_bench SYSTEM PRIVATE
                             $<TARGET_PROPERTY:DNNL::dnnl,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_options(patchkern_bench INTERFACE -L${dnnl_folder} LINKER:-rpath,${dnnl_folder})
  target_link_libraries(patchkern_bench PRIVATE dnnl)
else()
  message(STATUS "patchkern bench has no peer: oneDNN 3 on OpenMP is not on CMAKE_PREFIX_PATH")
  target_sources(patchkern_bench PRIVATE engines/no_onednn.c)
endif()

if(PATCHKERN_TESTS)
  add_executable(test_command ${PROJECT_SOURCE_DIR}/tests/command/judgement.c)
  target_link_libraries(test_command PRIVATE patchkern_bench test_support)
  add_test(NAME test_command COMMAND test_command)
endif()

add_subdirectory(dsp)
add_subdirectory(graph)
add_subdirectory(stream)
