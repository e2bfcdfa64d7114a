# Each fuzz_<name>.c is the quick seeded test test_fuzz_<name>, and with PATCHKERN_FUZZ also the
# libFuzzer program fuzz_<name>. To give a target more code, link it to the library target_<name>.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/..)
if(PATCHKERN_FUZZ)
  # The kernels' branches say little, and tracing them would take most of the time.
  target_compile_options(patchkern_core PRIVATE -fsanitize=fuzzer-no-link)
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_custom_target(fuzzers)
endif()

file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)

# The command's readers need libcsv, which a cross build lacks.
find_library(CSV_LIBRARY csv)
if(CSV_LIBRARY AND NOT CMAKE_CROSSCOMPILING)
  include(${PROJECT_SOURCE_DIR}/bench/layers/library.cmake)
  add_library(test_support_layers ALIAS patchkern_layers)
else()
  list(FILTER targets EXCLUDE REGEX "fuzz_layers")
endif()

add_library(test_support_graph_stream ALIAS test_support_stream)

foreach(source ${targets})
  cmake_path(GET source STEM program)
  string(REGEX REPLACE "^fuzz_" "" name ${program})
  add_library(target_${name} STATIC ${source})
  target_link_libraries(target_${name} PUBLIC test_support
                        $<TARGET_NAME_IF_EXISTS:test_support_${name}>)

  add_executable(test_${program} seeded.c)
  target_link_libraries(test_${program} PRIVATE target_${name})
  target_compile_definitions(test_${program} PRIVATE PK_FUZZ_NAME="${name}")
  add_test(NAME test_${program} COMMAND test_${program})
  set_tests_properties(test_${program} PROPERTIES LABELS fuzz TIMEOUT 900)

  if(PATCHKERN_FUZZ)
    add_executable(${program} libfuzzer.c)
    target_link_libraries(${program} PRIVATE target_${name})
    target_link_options(${program} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers ${program})
  endif()
endforeach()
