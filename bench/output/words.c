#include "output/words.h"

#include <string.h>

#include "patchkern/cpu.h"
#include "timing/machine.h"

static text three_digits(double value, const char *unit) {
    if (value == 0)
        return text_of("-");
    return text_of("%.*f%s", (value < 9.995) + (value < 99.95), value, unit);
}

text format_seconds(double seconds) {
    if (seconds < 999.5e-9)
        return three_digits(seconds * 1e9, " ns");
    if (seconds < 999.5e-6)
        return three_digits(seconds * 1e6, " us");
    return seconds < 0.9995 ? three_digits(seconds * 1e3, " ms") : three_digits(seconds, " s");
}

text format_bytes(double bytes) {
    if (bytes == 0)
        return text_of("-");
    if (bytes < 1000)
        return text_of("%.0f B", bytes);
    if (bytes < 999.5 * 0x1p10)
        return text_of("%.3g KiB", bytes / 0x1p10);
    return bytes < 999.5 * 0x1p20 ? text_of("%.3g MiB", bytes / 0x1p20)
                                  : text_of("%.3g GiB", bytes / 0x1p30);
}

text format_ratio(double ratio) {
    return three_digits(ratio, "x");
}

text format_giga(double per_second) {
    return three_digits(per_second / 1e9, "");
}

text format_timing(const timing *of) {
    text made = format_seconds(of->median);
    if (of->laps)
        append(&made, " ~%.0f%%", 100 * of->spread / of->median);
    return made;
}

text printable(const char *name) {
    text made = text_of("%s", name);
    for (char *c = made.chars; *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\x7F')
            *c = ' ';
    return made;
}

text layer_title(const layer *of) {
    text made = printable(of->name);
    append(&made, "%s%s%s%s", of->name[0] ? ": " : "", of->op ? operator_names[of->op] : "",
           of->op ? " " : "", layer_summary(of).chars);
    return made;
}

text describe_cpu(void) {
    const pk_cpu_info *cpu = pk_cpu();
    return text_of("%s, %d core%s; L1 %s, L2 %s, L3 %s", cpu->name, cpu->cores,
                   cpu->cores == 1 ? "" : "s", format_bytes((double)cpu->l1_bytes).chars,
                   format_bytes((double)cpu->l2_bytes).chars,
                   format_bytes((double)cpu->l3_bytes).chars);
}

text describe_peaks(const session *self) {
    text made = {0};
    for (int v = 0; v < self->variants.count; v++) {
        const variant *how = &self->variants.items[v];
        text peak = text_of("%s GFLOP/s (%s, %d thread%s)",
                            format_giga(peak_flops(how->isa, how->threads)).chars, how->isa,
                            how->threads, how->threads == 1 ? "" : "s");
        if (!strstr(made.chars, peak.chars))
            append(&made, "%s%s", v ? ", " : "", peak.chars);
    }
    return made;
}
