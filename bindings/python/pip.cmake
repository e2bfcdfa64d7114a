# Read first when pip builds the package. pip has fetched SIMDe's headers, as cmeel-simde, into a
# folder beneath one of CMake's prefixes. They are searched last, so an installed SIMDe comes first.
foreach(prefix ${CMAKE_PREFIX_PATH})
  list(APPEND CMAKE_SYSTEM_PREFIX_PATH ${prefix}/cmeel.prefix)
endforeach()
