cmake_minimum_required(VERSION 3.21)
project(patchkern VERSION 0.2.0 DESCRIPTION "SIMD convolution kernels" LANGUAGES C)

option(PATCHKERN_OPENMP "Spread runs over OpenMP threads" ON)
option(PATCHKERN_TESTS "Build the tests" OFF)
option(PATCHKERN_FUZZ "With the tests, build libFuzzer programs" OFF)
option(PATCHKERN_BENCH "Build the patchkern command" OFF)
option(PATCHKERN_EXAMPLES "Build the examples" OFF)
option(PATCHKERN_PYTHON "Build the Python extension" OFF)
option(PATCHKERN_ONNXRUNTIME "Build the ONNX Runtime plugin" OFF)
option(PATCHKERN_INSTALL "Generate install rules" ${PROJECT_IS_TOP_LEVEL})
option(PATCHKERN_WERROR "Treat compiler warnings as errors" OFF)
set(PATCHKERN_ISAS all CACHE STRING "The ISAs to build beside portable, as a list, or all")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 17)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    $<$<BOOL:${PATCHKERN_WERROR}>:-Werror>)

include(cmake/simde.cmake)
include(cmake/library.cmake)

if(PATCHKERN_INSTALL)
  include(cmake/install.cmake)
endif()

if(PATCHKERN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(PATCHKERN_BENCH)
  add_subdirectory(bench)
endif()

if(PATCHKERN_ONNXRUNTIME)
  add_subdirectory(bindings/onnxruntime)
endif()

if(PATCHKERN_EXAMPLES)
  add_subdirectory(examples)
endif()

if(PATCHKERN_PYTHON)
  add_subdirectory(bindings/python)
endif()
