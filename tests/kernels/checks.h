/* Each check draws one call of a kernel, or of a few that belong together. */
#ifndef PK_TEST_KERNELS_CHECKS_H
#define PK_TEST_KERNELS_CHECKS_H

#include "tests/kernels/operands.h"

/* convolution.c */
kernel_check check_tile, check_skip, check_slide, check_stencil, check_byte_stencil;
/* winograd.c */
kernel_check check_forward, check_inverse, check_exact_forward, check_exact_inverse;
/* guards.c */
kernel_check check_energies, check_maxima, check_searches, check_rewrites, check_digits;
/* passes.c */
kernel_check check_reduce, check_total, check_weigh, check_quadruple, check_row_slide;
/* resample.c */
kernel_check check_locate, check_interpolate;
/* signal.c */
kernel_check check_fir_row, check_fir_dots, check_fft;
/* elementwise.c */
kernel_check check_activate, check_combine, check_lines, check_moments, check_halves, check_mix,
    check_blend, check_recode, check_range, check_widen, check_accumulate, check_copy, check_words;

#endif
