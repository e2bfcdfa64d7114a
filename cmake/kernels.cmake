# Compiles every kernel source once per ISA. dispatch/dispatch.c tests for the same extensions.
file(GLOB kernel_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/*.c)

function(patchkern_add_isa name)
  patchkern_add_objects(patchkern_${name} ${kernel_sources})
  target_include_directories(patchkern_${name} SYSTEM PRIVATE ${PATCHKERN_SIMDE_DIR})
  target_compile_definitions(patchkern_${name} PRIVATE PK_ISA=${name} PK_VEC_HEADER="${name}.h")
  # Kernels are of no use unoptimised, whatever the host's build type.
  target_compile_options(patchkern_${name} PRIVATE -O2 ${ARGN})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  patchkern_add_isa(avx512 -mavx2 -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  patchkern_add_isa(avx2 -mavx2 -mfma)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # GCC schedules before it allocates registers, which hoists loads until a full tile spills.
  patchkern_add_isa(neon $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)
endif()
patchkern_add_isa(portable)
