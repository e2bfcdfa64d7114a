# Compiles every kernel source once per ISA, and those that multiply again for each kind of
# quantized word. dispatch/dispatch.c tests for the same extensions.
set(kernel_dir ${PROJECT_SOURCE_DIR}/kernels)
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS ${kernel_dir}/*.c)
list(FILTER kernel_sources EXCLUDE REGEX "/kernels/(quantized/|table.c)")
set(gemm_sources ${kernel_dir}/broadcast/tile.c ${kernel_dir}/quantized/words.c)
set(word_sources ${gemm_sources} ${kernel_dir}/sliding/slide.c ${kernel_dir}/quantized/stencil.c)

# Clang would test the sweep's live bits in vector registers, and spill sums to make room.
set_property(SOURCE ${kernel_dir}/sliding/slide.c
             PROPERTY COMPILE_OPTIONS $<$<C_COMPILER_ID:Clang>:-fno-slp-vectorize>)

function(patchkern_add_kernels name isa sources)
  patchkern_add_objects(patchkern_${name} ${sources})
  target_include_directories(patchkern_${name} SYSTEM PRIVATE ${PATCHKERN_SIMDE_DIR})
  target_compile_definitions(patchkern_${name} PRIVATE PK_ISA=${isa} PK_VEC_HEADER="${isa}.h")
  # Kernels are of no use unoptimised, whatever the host's build type.
  target_compile_options(patchkern_${name} PRIVATE -O2 ${system_kernel_options} ${ARGN})
  # They assert their contracts only in a Debug build, or in one with tests and no NDEBUG of its own.
  if(NOT PATCHKERN_TESTS)
    target_compile_definitions(patchkern_${name} PRIVATE $<$<NOT:$<CONFIG:Debug>>:NDEBUG>)
  endif()
endfunction()

set(known_isas all portable avx2 avx2_vnni avx512 avx512_vnni neon neon_dot)
foreach(isa ${PATCHKERN_ISAS})
  if(NOT isa IN_LIST known_isas)
    list(JOIN known_isas ", " names)
    message(FATAL_ERROR "PATCHKERN_ISAS has \"${isa}\"; the choices are ${names}")
  endif()
endforeach()

# Sets `wanted` to whether PATCHKERN_ISAS has the ISA or one of the further names, and tells the
# dispatcher.
function(patchkern_want_isa isa)
  set(wanted 0)
  foreach(name all ${isa} ${ARGN})
    if(name IN_LIST PATCHKERN_ISAS OR isa STREQUAL "portable")
      set(wanted 1)
    endif()
  endforeach()
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/dispatch/dispatch.c APPEND
               PROPERTY COMPILE_DEFINITIONS PK_BUILT_${isa}=${wanted})
  set(wanted ${wanted} PARENT_SCOPE)
endfunction()

# One kind of word, with 2 or 4 slots. Further arguments are compiler flags.
function(patchkern_add_words name isa slots sources)
  patchkern_add_kernels(${name} ${isa} "${sources}" ${ARGN} -DPK_WORD=${slots} -DPK_VARIANT=${name})
endfunction()

# A dispatch level's table. `pairs` and `quads` name its kinds of word, and the second may be empty.
function(patchkern_add_table level isa pairs quads)
  patchkern_add_kernels(table_${level} ${isa} ${kernel_dir}/table.c ${ARGN} -DPK_LEVEL=${level}
                        -DPK_PAIRS=${pairs} $<$<BOOL:${quads}>:-DPK_QUADS=${quads}>)
endfunction()

# DOT names the level that adds dot products of bytes, and then gives the flags for those. x86 can
# multiply bytes without them, and its dot products take 16-bit values too.
function(patchkern_add_isa isa)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" DOT)
  set(flags ${arg_UNPARSED_ARGUMENTS})
  list(POP_FRONT arg_DOT level)
  string(REGEX MATCH ^avx x86 ${isa})
  set(pairs pairs_${isa})
  set(quads "")
  patchkern_want_isa(${isa} ${level})
  if(wanted)
    patchkern_add_kernels(${isa} ${isa} "${kernel_sources}" ${flags})
    patchkern_add_words(${pairs} ${isa} 2 "${word_sources};${kernel_dir}/winograd/transforms.c"
                        ${flags})
    if(x86)
      set(quads quads_${isa})
      patchkern_add_words(${quads} ${isa} 4 "${gemm_sources}" ${flags})
    endif()
    patchkern_add_table(${isa} ${isa} ${pairs} "${quads}" ${flags})
  endif()
  if(NOT level)
    return()
  endif()
  patchkern_want_isa(${level})
  if(wanted)
    list(APPEND flags ${arg_DOT} -DPK_DOT=1)
    if(x86)
      set(pairs pairs_${level})
      patchkern_add_words(${pairs} ${isa} 2 "${gemm_sources}" ${flags})
    endif()
    patchkern_add_words(quads_${level} ${isa} 4 "${word_sources}" ${flags})
    patchkern_add_table(${level} ${isa} ${pairs} quads_${level} ${flags})
  endif()
endfunction()

set_property(SOURCE ${PROJECT_SOURCE_DIR}/dispatch/dispatch.c APPEND
             PROPERTY COMPILE_DEFINITIONS PK_EMULATE_AVX512=$<BOOL:${PATCHKERN_EMULATE_AVX512}>)
if(PATCHKERN_EMULATE_AVX512)
  # For tests only: the 16-lane kernels run on AVX2, and the dispatcher finds every extension.
  patchkern_add_isa(avx512 -mavx2 -mfma -mbmi -Wno-psabi -DPK_COMPACT_KERNELS
                    -include${PROJECT_SOURCE_DIR}/tests/kernels/emulated_avx512.h DOT avx512_vnni)
  patchkern_add_isa(avx2 -mavx2 -mfma -mbmi DOT avx2_vnni -mavxvnni)
elseif(processor MATCHES "x86_64|AMD64")
  # By default GCC spills pointers to vector registers, where a tile's start waits behind the FMAs.
  set(tuning $<$<C_COMPILER_ID:GNU>:-mtune=icelake-server>)
  # It also copies and clears structs with rep movs and rep stos, which are slow to start.
  target_compile_options(patchkern_core PRIVATE ${tuning})
  patchkern_add_isa(avx512 ${tuning} -mavx2 -mfma -mbmi -mavx512f -mavx512bw -mavx512dq -mavx512vl
                    DOT avx512_vnni -mavx512vnni)
  patchkern_add_isa(avx2 ${tuning} -mavx2 -mfma -mbmi DOT avx2_vnni -mavxvnni)
elseif(processor MATCHES "aarch64|arm64|ARM64")
  # GCC schedules before it allocates registers, which hoists loads until a full tile spills.
  # A Mac's baseline has dot products already.
  patchkern_add_isa(neon $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>
                    DOT neon_dot $<$<NOT:$<PLATFORM_ID:Darwin>>:-march=armv8.2-a+dotprod>)
endif()
# A build that tests another ISA can set PATCHKERN_PORTABLE_FLAGS to compile these kernels faster.
patchkern_add_isa(portable ${PATCHKERN_PORTABLE_FLAGS})
