# Sets PATCHKERN_SIMDE_DIR, the folder that holds simde/.
find_path(PATCHKERN_SIMDE_DIR simde/simde-common.h NO_CMAKE_FIND_ROOT_PATH)
if(NOT PATCHKERN_SIMDE_DIR)
  include(FetchContent)
  message(STATUS "SIMDe is not installed: fetching it")
  FetchContent_Declare(simde GIT_REPOSITORY https://github.com/simd-everywhere/simde-no-tests.git
                       GIT_TAG v0.8.2 GIT_SHALLOW ON SOURCE_DIR ${PROJECT_BINARY_DIR}/deps/simde
                       SOURCE_SUBDIR headers-only)
  FetchContent_MakeAvailable(simde)
  set(PATCHKERN_SIMDE_DIR ${PROJECT_BINARY_DIR}/deps)
endif()
