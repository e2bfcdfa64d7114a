# A host project in C++ alone, which takes patchkern in the way that WAY names.
cmake_minimum_required(VERSION 3.21)
project(host LANGUAGES CXX)

if(WAY STREQUAL "find_package")
  find_package(patchkern 0.1 REQUIRED)
elseif(WAY STREQUAL "FetchContent")
  include(FetchContent)
  FetchContent_Declare(patchkern GIT_REPOSITORY ${FROM} GIT_TAG main)
  FetchContent_MakeAvailable(patchkern)
else()
  add_subdirectory(${FROM} _deps/patchkern-build)
endif()

add_executable(with_shared host.cpp)
target_link_libraries(with_shared PRIVATE patchkern::patchkern)
add_executable(with_static host.cpp)
target_link_libraries(with_static PRIVATE patchkern::patchkern_static)
