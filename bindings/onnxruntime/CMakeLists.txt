# The plugin needs only ONNX Runtime's headers: it is loaded by the runtime, and links none of it.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h
          PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(NOT ONNXRUNTIME_INCLUDE_DIR)
  message(WARNING "The headers of ONNX Runtime 1.23 or later were not found, so its plugin is left "
                  "out. Add their prefix to CMAKE_PREFIX_PATH, or set PATCHKERN_ONNXRUNTIME=OFF.")
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(patchkern_onnxruntime MODULE ${sources} ../cache.c)
target_include_directories(patchkern_onnxruntime PRIVATE .)
target_include_directories(patchkern_onnxruntime SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_compile_definitions(patchkern_onnxruntime PRIVATE _GNU_SOURCE)
target_compile_options(patchkern_onnxruntime PRIVATE -ffp-contract=off)
target_link_libraries(patchkern_onnxruntime PRIVATE patchkern_hosted m Threads::Threads)
target_link_options(patchkern_onnxruntime PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
set_target_properties(patchkern_onnxruntime PROPERTIES C_VISIBILITY_PRESET hidden)

if(TARGET test_support_threads)
  add_executable(test_plugin_fork ${PROJECT_SOURCE_DIR}/tests/plugin/fork.c builder.c programs.c
                 integers.c recipe.c runtime.c ../cache.c)
  target_include_directories(test_plugin_fork PRIVATE .)
  target_include_directories(test_plugin_fork SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
  target_link_libraries(test_plugin_fork PRIVATE test_support_threads)
  add_test(NAME test_plugin_fork COMMAND test_plugin_fork)
  add_executable(test_plugin_store ${PROJECT_SOURCE_DIR}/tests/plugin/store.c digest.c store.c)
  target_include_directories(test_plugin_store PRIVATE .)
  target_link_libraries(test_plugin_store PRIVATE test_support)
  add_test(NAME test_plugin_store COMMAND test_plugin_store)
  set_tests_properties(test_plugin_fork test_plugin_store PROPERTIES LABELS plugin)
endif()

if(PATCHKERN_PYTHON)
  set_target_properties(patchkern_onnxruntime PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                        $<1:${PROJECT_BINARY_DIR}/python/patchkern>)
endif()
if(SKBUILD)
  install(TARGETS patchkern_onnxruntime DESTINATION patchkern COMPONENT python)
elseif(PATCHKERN_INSTALL)
  install(TARGETS patchkern_onnxruntime DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
