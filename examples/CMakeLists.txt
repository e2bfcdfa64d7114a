# Each <name>.c is one program, example_<name>.
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(SNDFILE QUIET IMPORTED_TARGET sndfile)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  file(STRINGS ${source} uses_sndfile REGEX "#include <sndfile.h>")
  if(uses_sndfile AND NOT SNDFILE_FOUND)
    message(STATUS "libsndfile was not found: example_${name} is left out")
    continue()
  endif()
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE patchkern::patchkern m Threads::Threads
                        $<$<BOOL:${uses_sndfile}>:PkgConfig::SNDFILE>)
endforeach()
