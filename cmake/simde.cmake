# Sets PATCHKERN_SIMDE_DIR, a folder that holds simde/ and nothing else. The folder in which SIMDe
# is installed would put the build machine's other headers in front of a cross compiler's.
find_path(PATCHKERN_SIMDE_INCLUDE_DIR simde/simde-common.h NO_CMAKE_FIND_ROOT_PATH
          DOC "The folder that holds simde/")
if(PATCHKERN_SIMDE_INCLUDE_DIR)
  set(simde_parent ${PATCHKERN_SIMDE_INCLUDE_DIR})
else()
  message(STATUS "SIMDe is not installed (Debian: libsimde-dev): fetching it")
  if(POLICY CMP0135)
    cmake_policy(SET CMP0135 NEW)
  endif()
  include(FetchContent)
  FetchContent_Declare(simde
    URL https://github.com/simd-everywhere/simde/archive/refs/tags/v0.8.2.tar.gz
    URL_HASH SHA256=ed2a3268658f2f2a9b5367628a85ccd4cf9516460ed8604eed369653d49b25fb
    SOURCE_SUBDIR simde) # only headers, so nothing is configured
  FetchContent_MakeAvailable(simde)
  set(simde_parent ${simde_SOURCE_DIR})
endif()

set(PATCHKERN_SIMDE_DIR ${PROJECT_BINARY_DIR}/simde-include)
file(MAKE_DIRECTORY ${PATCHKERN_SIMDE_DIR})
if(CMAKE_HOST_WIN32) # where a link needs a privilege
  file(COPY ${simde_parent}/simde DESTINATION ${PATCHKERN_SIMDE_DIR})
else()
  file(CREATE_LINK ${simde_parent}/simde ${PATCHKERN_SIMDE_DIR}/simde SYMBOLIC)
endif()
