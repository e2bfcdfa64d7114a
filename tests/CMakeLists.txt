# Each <topic>/test_<name>.c is one cmocka program: the target and the test test_<topic>_<name>.
# Other C files in its folder are helpers, shared by that topic's programs.
include(${CMAKE_CURRENT_LIST_DIR}/cmocka.cmake)

# These are about what only Linux has.
set(linux_only test_system_cgroup test_threads_fork test_threads_quota)

# These call only public functions, so on Windows they link the DLL and not the static library.
# Those that count locks may not: their own pthread functions would not see the calls of a DLL.
set(dll_tests base_isa conv_cases conv_edges conv_errors conv_large conv_no_memory conv_planner
    conv_random fir_errors fir_random geometry_limits graph_build graph_random plan_buffers
    pool_cases pool_random quantized_cases quantized_random resample_errors
    shape_strides stream_graph tensor_tensor threads_float_mode threads_hosts threads_openmp
    unfold_unfold)
list(TRANSFORM dll_tests PREPEND test_)

file(GLOB_RECURSE support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(test_support PUBLIC _GNU_SOURCE PK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC test_cmocka m Threads::Threads INTERFACE
                      $<IF:$<BOOL:$<TARGET_PROPERTY:LINKS_DLL>>,patchkern,patchkern_static>)
if(WIN32)
  target_include_directories(test_support PUBLIC support/windows)
  # The helpers describe their cases with these functions, which the DLL does not export.
  target_sources(test_support PRIVATE ${PROJECT_SOURCE_DIR}/src/base/text.c)
endif()
if(PATCHKERN_OPENMP AND TARGET OpenMP::OpenMP_C)
  target_link_libraries(test_support PUBLIC OpenMP::OpenMP_C)
endif()

function(patchkern_add_topic topic)
  file(GLOB programs CONFIGURE_DEPENDS ${topic}/test_*.c)
  if(NOT programs)
    return()
  endif()
  file(GLOB helpers CONFIGURE_DEPENDS ${topic}/*.c)
  list(REMOVE_ITEM helpers ${programs})
  set(library test_support)
  if(helpers)
    set(library test_support_${topic})
    add_library(${library} STATIC ${helpers})
    target_link_libraries(${library} PUBLIC test_support)
  endif()
  foreach(source ${programs})
    cmake_path(GET source STEM stem)
    string(REGEX REPLACE "^test_" "test_${topic}_" name ${stem})
    if(name IN_LIST linux_only AND NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
      continue()
    endif()
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${library})
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES LABELS ${topic} TIMEOUT 900)
    if(WIN32 AND name IN_LIST dll_tests)
      set_target_properties(${name} PROPERTIES LINKS_DLL ON)
      # Windows looks for a DLL in the working folder.
      set_tests_properties(${name} PROPERTIES LABELS "${topic};dll"
                           WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
    endif()
  endforeach()
endfunction()

file(GLOB topics CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(topic ${topics})
  patchkern_add_topic(${topic})
endforeach()

# This one loads the shared library in a forked child. It runs again with threads tied to cores.
if(TARGET test_threads_fork)
  add_dependencies(test_threads_fork patchkern)
  target_compile_definitions(test_threads_fork PRIVATE PK_SHARED_LIBRARY="$<TARGET_FILE:patchkern>")
endif()
if(TARGET test_threads_fork AND NOT CMAKE_CROSSCOMPILING AND PATCHKERN_OPENMP)
  add_test(NAME test_threads_fork_bound COMMAND test_threads_fork)
  set_tests_properties(test_threads_fork_bound PROPERTIES ENVIRONMENT OMP_PROC_BIND=true)
endif()

add_subdirectory(fuzz)
