include(${CMAKE_CURRENT_LIST_DIR}/patchkern-targets.cmake)
