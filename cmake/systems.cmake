# What the build does differently on each system. docs/systems.md has the user's side of it.
set(processor ${CMAKE_SYSTEM_PROCESSOR})
set(system_kernel_options "")

if(MSVC)
  message(FATAL_ERROR "patchkern needs GCC or Clang with MinGW-w64: see docs/systems.md")
endif()

if(APPLE AND CMAKE_OSX_ARCHITECTURES)
  if(CMAKE_OSX_ARCHITECTURES MATCHES ";")
    message(FATAL_ERROR "Build patchkern for one architecture at a time, and join them with lipo")
  endif()
  set(processor ${CMAKE_OSX_ARCHITECTURES})
endif()

# On Windows, GCC aligns the stack to 16 bytes only, yet moves wider vectors to and from it with
# instructions that fault unless they are aligned (its bug 54412). The assembler can swap those for
# unaligned ones.
if(WIN32 AND CMAKE_C_COMPILER_ID STREQUAL "GNU" AND processor MATCHES "x86_64|AMD64")
  set(system_kernel_options -Wa,-muse-unaligned-vector-move)
  include(CheckCCompilerFlag)
  check_c_compiler_flag(${system_kernel_options} PATCHKERN_HAS_UNALIGNED_MOVES)
  if(NOT PATCHKERN_HAS_UNALIGNED_MOVES)
    message(FATAL_ERROR "On Windows, GCC needs binutils 2.38 or later to build patchkern")
  endif()
endif()

# Lists the functions that the headers mark with PK_API, as a module-definition file. dllexport
# would mark the static library's objects too, and a host that links those would export them.
function(patchkern_write_exports path)
  file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/patchkern/*.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
  set(exports "")
  foreach(header ${headers})
    file(READ ${header} text)
    string(REGEX MATCHALL "\nPK_API [^(;]*" declarations "${text}")
    foreach(declaration ${declarations})
      string(REGEX MATCH "pk_[a-z0-9_]+$" name "${declaration}")
      string(APPEND exports "${name}\n")
    endforeach()
  endforeach()
  file(CONFIGURE OUTPUT ${path} CONTENT "LIBRARY libpatchkern.dll\nEXPORTS\n${exports}")
endfunction()

# OpenMP's threads outlive a dlclose, so the code that they run must too. On Windows the library
# sees to that when it starts them, and on macOS a library with thread-local data is never unloaded.
function(patchkern_link_for_system library)
  if(WIN32)
    patchkern_write_exports(${PROJECT_BINARY_DIR}/patchkern.def)
    target_sources(${library} PRIVATE ${PROJECT_BINARY_DIR}/patchkern.def)
  elseif(NOT APPLE)
    target_link_options(${library} PRIVATE LINKER:-z,nodelete)
  endif()
endfunction()
