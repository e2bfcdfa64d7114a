# patchkern_dsp_bench times FIR filtering beside its peers. Most are GPL, so it is never installed.
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(DSP_PEERS QUIET IMPORTED_TARGET fftw3f volk soxr)
endif()
find_library(LIQUID_LIBRARY liquid)
find_library(ZITA_LIBRARY zita-convolver)
if(NOT (DSP_PEERS_FOUND AND LIQUID_LIBRARY AND ZITA_LIBRARY))
  message(STATUS "No patchkern_dsp_bench: it needs FFTW, VOLK, soxr, liquid-dsp and zita-convolver")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c *.cpp)
add_executable(patchkern_dsp_bench ${sources} ../timing/race.c ../timing/shim.cpp)
target_link_libraries(patchkern_dsp_bench PRIVATE patchkern_layers benchmark::benchmark
                      PkgConfig::DSP_PEERS ${LIQUID_LIBRARY} ${ZITA_LIBRARY})
# The loops around FFTW get all that the compiler can do for this CPU.
set_source_files_properties(fftw.c PROPERTIES COMPILE_OPTIONS "-O3;-march=native;-ffp-contract=fast")
