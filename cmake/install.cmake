# The libraries and headers, with files for find_package and pkg-config, and CPack's settings.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The installed static library names its dependencies plainly. CMake's OpenMP targets would give
# the runtime of the host's compiler, which need not be ours, and need the host to enable C.
set(static_links -lm -pthread)
if(OpenMP::OpenMP_C IN_LIST library_links)
  foreach(name ${OpenMP_C_LIB_NAMES})
    if(name STREQUAL "gomp")
      list(PREPEND static_links -lgomp)
    elseif(NOT name STREQUAL "pthread")
      list(PREPEND static_links ${OpenMP_${name}_LIBRARY})
    endif()
  endforeach()
endif()
foreach(link ${static_links})
  target_link_libraries(patchkern_static INTERFACE $<INSTALL_INTERFACE:${link}>)
endforeach()

install(TARGETS patchkern patchkern_static EXPORT patchkern
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/patchkern TYPE INCLUDE)

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/patchkern)
install(EXPORT patchkern NAMESPACE patchkern:: FILE patchkern-targets.cmake DESTINATION ${config_dir})
# find_package serves a build from source, and later minor versions keep the source compatible.
write_basic_package_version_file(patchkern-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/patchkern-config.cmake ${PROJECT_BINARY_DIR}/patchkern-config-version.cmake
        DESTINATION ${config_dir})

# Paths are relative to the .pc file, so that an installed tree can move.
file(RELATIVE_PATH pc_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN static_links " " pc_private_libs)
configure_file(cmake/patchkern.pc.in patchkern.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/patchkern.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "^${PROJECT_SOURCE_DIR}/(build[^/]*|dist|[.](git|venv|deps|.*_cache))/")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The patchkern project")
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  include(CPack)
endif()
