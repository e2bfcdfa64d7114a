# The static and shared libraries, from one set of objects.
find_package(Threads REQUIRED)
set(library_links m Threads::Threads)
include(${CMAKE_CURRENT_LIST_DIR}/systems.cmake)

function(patchkern_object_library name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  # Only pk_fma fuses, so that every variant of a loop rounds alike.
  target_compile_options(${name} PRIVATE -ffp-contract=off -fno-math-errno)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
endfunction()

# Objects that go into every library.
function(patchkern_add_objects name)
  patchkern_object_library(${name} ${ARGN})
  set_property(GLOBAL APPEND PROPERTY patchkern_objects $<TARGET_OBJECTS:${name}>)
endfunction()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.c
     ${PROJECT_SOURCE_DIR}/dispatch/*.c)
list(FILTER core_sources EXCLUDE REGEX "/(no_)?openmp[.]c$")
patchkern_add_objects(patchkern_core ${core_sources})
target_link_libraries(patchkern_core PRIVATE ${library_links})
# -O3 would unroll every loop over the axes, for nearly twice the size and no gain. Pairing ranges
# and offsets into vectors makes loads wait on the scalar stores before them.
target_compile_options(patchkern_core PRIVATE $<$<CONFIG:Release>:-O2> -fno-tree-slp-vectorize)
# These go over every 8-bit weight, in plain loops that -O2 leaves scalar.
foreach(name excess pack read)
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/conv/quantized/${name}.c
               PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
endforeach()
include(${CMAKE_CURRENT_LIST_DIR}/kernels.cmake)
get_property(objects GLOBAL PROPERTY patchkern_objects)

# For a plugin that runs on its host's threads. Merely loading OpenMP can tie those to one core.
patchkern_object_library(patchkern_no_openmp ${PROJECT_SOURCE_DIR}/src/system/no_openmp.c)
add_library(patchkern_hosted STATIC EXCLUDE_FROM_ALL ${objects} $<TARGET_OBJECTS:patchkern_no_openmp>)
target_include_directories(patchkern_hosted PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(patchkern_hosted PRIVATE ${library_links})
set_target_properties(patchkern_hosted PROPERTIES LINKER_LANGUAGE C)

if(PATCHKERN_OPENMP)
  find_package(OpenMP COMPONENTS C)
endif()
if(PATCHKERN_OPENMP AND OpenMP_C_FOUND)
  patchkern_object_library(patchkern_openmp ${PROJECT_SOURCE_DIR}/src/system/openmp.c)
  target_link_libraries(patchkern_openmp PRIVATE OpenMP::OpenMP_C)
  list(APPEND library_links OpenMP::OpenMP_C)
  list(APPEND objects $<TARGET_OBJECTS:patchkern_openmp>)
else()
  message(STATUS "Without OpenMP, patchkern will use only a host's threads")
  list(APPEND objects $<TARGET_OBJECTS:patchkern_no_openmp>)
endif()

add_library(patchkern SHARED ${objects})
add_library(patchkern_static STATIC ${objects})
foreach(library patchkern patchkern_static)
  add_library(patchkern::${library} ALIAS ${library})
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  foreach(link ${library_links})
    target_link_libraries(${library} PRIVATE $<BUILD_INTERFACE:${link}>)
  endforeach()
  set_target_properties(${library} PROPERTIES OUTPUT_NAME patchkern LINKER_LANGUAGE C)
endforeach()
# Callers allocate the public structs, which may grow in any minor version before 1.0.
set_target_properties(patchkern PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
patchkern_link_for_system(patchkern)
