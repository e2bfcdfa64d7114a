# patchkern_stream_bench times streams beside whole signals, and beside Eigen. It is not installed.
find_package(Eigen3 QUIET NO_MODULE)
if(NOT TARGET Eigen3::Eigen)
  message(STATUS "No patchkern_stream_bench: it needs Eigen")
  return()
endif()

add_executable(patchkern_stream_bench main.c wavenet.c eigen.cpp ../timing/race.c ../timing/shim.cpp)
target_link_libraries(patchkern_stream_bench PRIVATE patchkern_layers benchmark::benchmark
                      Eigen3::Eigen)
target_compile_features(patchkern_stream_bench PRIVATE cxx_std_17)
# Eigen gets all that the compiler can do for this CPU. GCC 12 warns about its own intrinsics there.
set_source_files_properties(eigen.cpp PROPERTIES COMPILE_OPTIONS "-O3;-march=native;-ffp-contract=fast;-w")
