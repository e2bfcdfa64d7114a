# Gives the target test_cmocka: the installed library, or for another C library or system, one that
# is compiled from the source in CMOCKA_SOURCE_DIR.
if(NOT CMOCKA_SOURCE_DIR)
  find_path(CMOCKA_INCLUDE_DIR cmocka.h NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  find_library(CMOCKA_LIBRARY cmocka REQUIRED)
  add_library(test_cmocka INTERFACE)
  target_link_libraries(test_cmocka INTERFACE ${CMOCKA_LIBRARY})
  return()
endif()

add_library(test_cmocka STATIC ${CMOCKA_SOURCE_DIR}/src/cmocka.c)
target_include_directories(test_cmocka SYSTEM PUBLIC ${CMOCKA_SOURCE_DIR}/include)
target_compile_options(test_cmocka PRIVATE -w)
target_compile_definitions(test_cmocka PRIVATE _GNU_SOURCE HAVE_INTTYPES_H HAVE_SIGNAL_H
                           HAVE_STRINGS_H HAVE_SNPRINTF HAVE_VSNPRINTF)
if(NOT WIN32)
  # Unless the C library is glibc, cmocka.h would declare uintptr_t for itself, with 32 bits.
  target_compile_definitions(test_cmocka PUBLIC _UINTPTR_T PRIVATE HAVE_SIGLONGJMP)
endif()

# Such a compiler does not search the build machine's headers, and must see only these of them.
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h PATHS /usr/include NO_CMAKE_FIND_ROOT_PATH REQUIRED)
file(COPY ${DLPACK_INCLUDE_DIR}/dlpack DESTINATION ${CMAKE_CURRENT_BINARY_DIR}/include)
target_include_directories(test_cmocka SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/include)
