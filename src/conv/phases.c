#include "src/conv/phases.h"

/* Taps this far apart fall on the same phase. */
static int64_t period(const pk_phasing *phasing) {
    return pk_floor_div(phasing->stride, pk_gcd(phasing->stride, phasing->dilation));
}

static int64_t phases_with_taps(const pk_phasing *phasing) {
    return pk_min(phasing->kernel, period(phasing));
}

/* Merged phases make at most two classes, because the first kernel % stride phases have one tap
 * more than the rest. */
int64_t pk_phase_classes(const pk_phasing *phasing) {
    if (!phasing->merge)
        return phases_with_taps(phasing);
    return phasing->kernel > phasing->stride && phasing->kernel % phasing->stride ? 2 : 1;
}

pk_phase_class pk_phase_class_at(const pk_phasing *phasing, int64_t index) {
    int64_t tap = index;
    int64_t phases = 1;
    if (phasing->merge) {
        int64_t longer = phasing->kernel % phasing->stride;
        tap = index ? longer : 0;
        phases = index == 0 && longer ? longer : phasing->stride - tap;
    }
    int64_t step = period(phasing);
    int64_t taps = pk_ceil_div(phasing->kernel - tap, step);
    int64_t last = tap + (taps - 1) * step;
    return (pk_phase_class){
        .phase = tap * phasing->dilation % phasing->stride,
        .phases = phases,
        .taps = taps,
        .first_tap = last,
        .tap_step = taps > 1 ? -step : 0,
        .lead = last * phasing->dilation / phasing->stride,
        .dilation = pk_floor_div(phasing->dilation, pk_gcd(phasing->stride, phasing->dilation))};
}

bool pk_phasing_has_holes(const pk_phasing *phasing) {
    return phases_with_taps(phasing) < phasing->stride;
}

bool pk_phase_has_taps(const pk_phasing *phasing, int64_t phase) {
    if (phasing->dilation == 1)
        return phase < phasing->kernel;
    for (int64_t tap = phases_with_taps(phasing) - 1; tap >= 0; tap--)
        if (tap * phasing->dilation % phasing->stride == phase)
            return true;
    return false;
}
