# patchkern_stream_bench times streams beside the same convs on whole signals. It is not installed.
add_executable(patchkern_stream_bench main.c ../timing/race.c ../timing/shim.cpp)
target_link_libraries(patchkern_stream_bench PRIVATE patchkern_layers benchmark::benchmark)
