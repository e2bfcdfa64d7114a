#include "src/fft/ring.h"

#include <math.h>

#include "kernels/signal/peaks.h"
#include "src/geometry/axis.h"

void pk_ring_append(const pk_ring *ring, pk_range times, const float *from, float scale) {
    for (int64_t time = times.begin, end = 0; time < times.end; time = end) {
        end = pk_min(times.end, (time | (ring->grain - 1)) + 1);
        float largest = ring->kernels->peaks->copy_quiet(
            pk_ring_at(ring, time), from + (time - times.begin) * ring->width,
            (end - time) * ring->width, INFINITY, scale);
        float *peak = pk_ring_peak_at(ring, time);
        float before = time & (ring->grain - 1) ? *peak : 0;
        *peak = largest > before ? largest : before;
    }
}

/* Consecutive floats that cover the times from `begin` on. They are either the samples of part of
 * a grain, or the peaks of whole grains. */
typedef struct {
    const float *values;
    int64_t count;
    int64_t begin;
    bool are_peaks;
} stretch;

/* The last stretch of a range that is not empty. */
static stretch last_stretch(const pk_ring *ring, pk_range times) {
    int64_t grain_begin = (times.end - 1) & -ring->grain;
    if (grain_begin < times.begin || times.end - grain_begin < ring->grain) {
        int64_t begin = pk_max(times.begin, grain_begin);
        return (stretch){pk_ring_at(ring, begin), (times.end - begin) * ring->width, begin, false};
    }
    int64_t begin =
        pk_max((times.begin + ring->grain - 1) & -ring->grain, (times.end - 1) & -ring->frames);
    return (stretch){pk_ring_peak_at(ring, begin),
                     (times.end - begin) >> __builtin_ctzll(ring->grain), begin, true};
}

float pk_ring_peak(const pk_ring *ring, pk_range times) {
    float peak = 0;
    while (times.end > times.begin) {
        stretch last = last_stretch(ring, times);
        float largest = ring->kernels->peaks->largest(last.values, last.count);
        peak = largest > peak ? largest : peak;
        times.end = last.begin;
    }
    return peak;
}

int64_t pk_ring_last_above(const pk_ring *ring, pk_range times, float limit) {
    const pk_peaks_kernels *peaks = ring->kernels->peaks;
    while (times.end > times.begin) {
        stretch last = last_stretch(ring, times);
        int64_t found = peaks->last_above(last.values, last.count, limit);
        times.end = last.begin;
        if (found >= 0 && last.are_peaks) {
            last.begin += found * ring->grain;
            found =
                peaks->last_above(pk_ring_at(ring, last.begin), ring->grain * ring->width, limit);
        }
        if (found >= 0)
            return last.begin + found / ring->width;
    }
    return times.begin;
}
