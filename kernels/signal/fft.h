/* An FFT made for convolution.
 *
 * M complex samples are a polynomial modulo x^M - i, and so are 2M real ones, as (first half) +
 * i (second half). A product of two differs from a cyclic convolution only in the part that wraps,
 * which overlap-save drops. The transform takes remainders down a binary tree: node j is x^n - c,
 * and its children 2j and 2j + 1 are x^(n/2) -+ sqrt(c). So all butterflies of a node share one
 * twiddle, real data need no extra pass, and nothing is ever reordered.
 *
 * Work buffers hold pairs: a vector of real parts, then one of imaginary parts. A spectrum's order
 * depends on the ISA. A transform and its inverse together scale by M. */
#ifndef PK_KERNELS_SIGNAL_FFT_H
#define PK_KERNELS_SIGNAL_FFT_H

#include <stdbool.h>
#include <stdint.h>

#include "patchkern/window.h"

#define PK_FFT_MIN_PAIRS 4

/* Consecutive nodes on one level of the tree. The whole transform has `total` pairs, which is a
 * power of two. */
typedef struct pk_fft_nodes {
    const float *twiddles;
    int64_t total;
    int64_t first; /* The root is node 1. */
    int64_t count;
    int64_t pairs; /* Each node has this many: `total`, divided by a power of 4. */
} pk_fft_nodes;

/* `count` products of two spectra. The spectra of each factor lie one after another. */
typedef struct pk_fft_products {
    const float *signal, *taps;
    int64_t count;
} pk_fft_products;

/* `work` starts at the nodes' own pairs. A radix-4 pass goes between one node and its four
 * grandchildren. It takes a range of columns, below pairs / 4, so that a caller can spread it over
 * time. */
typedef struct pk_fft_kernels {
    int64_t (*twiddle_floats)(int64_t total);
    void (*fill_twiddles)(int64_t total, float *twiddles);

    /* The root's forward pass, which reads 2M floats in two halves. */
    void (*enter)(const pk_fft_nodes *root, pk_range columns, bool is_complex, const float *first,
                  const float *second, float *work);
    /* Any other node's forward pass. */
    void (*split)(const pk_fft_nodes *node, pk_range columns, float *work);
    /* All the forward passes below these nodes, which must have at least PK_FFT_MIN_PAIRS pairs
     * together. It overwrites `work`, which may be `spectrum`. */
    void (*forward)(const pk_fft_nodes *nodes, float *work, float *spectrum);

    /* Adds up the products in `count` lists, and then what `sum` holds if `adds`. Each spectrum has
     * that many floats. */
    void (*multiply)(int64_t floats, const pk_fft_products *lists, int64_t count, bool adds,
                     float *sum);

    /* The inverse of `forward`, in place. */
    void (*inverse)(const pk_fft_nodes *nodes, float *work);
    /* Runs `forward`, multiplies by the spectrum `taps`, and runs `inverse`, with fewer passes over
     * memory. */
    void (*filter)(const pk_fft_nodes *nodes, const float *taps, float *work);
    /* The inverse of `split`. */
    void (*merge)(const pk_fft_nodes *node, pk_range columns, float *work);
    /* The root's inverse pass. It writes only the floats in `kept`, from samples[0] on. `kept` must
     * start at a multiple of the lanes. */
    void (*leave)(const pk_fft_nodes *root, pk_range columns, bool is_complex, const float *work,
                  pk_range kept, float *samples);
} pk_fft_kernels;

#endif
