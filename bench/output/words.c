#include "output/words.h"

#include <math.h>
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
    if (bytes < 0x1p10)
        return text_of("%.0f B", bytes);
    int unit = 1 + (bytes >= 0x1p20) + (bytes >= 0x1p30);
    double value = ldexp(bytes, -10 * unit);
    return text_of("%.*g %ciB", value < 999.5 ? 3 : 4, value, " KMG"[unit]);
}

text format_ratio(double ratio) {
    return three_digits(ratio, "x");
}

text format_share(double share) {
    return share > 0 ? text_of("%.0f%%", 100 * share) : text_of("-");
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

int text_width(const char *chars) {
    int width = 0;
    for (; *chars; chars++)
        width += (*chars & 0xC0) != 0x80;
    return width;
}

text describe_problem(const measurement *of) {
    return text_of("%s: %s", of->verdict == WRONG ? "WRONG" : "declined", of->problem);
}

text network_title(const char *name) {
    return shown_name(name[0] ? name : "unnamed");
}

text layer_geometry(const layer *of) {
    return text_of("%s%s%s", of->op ? operator_names[of->op] : "", of->op ? " " : "",
                   layer_summary(of).chars);
}

text layer_title(const layer *of) {
    text made = shown_name(of->name);
    append(&made, "%s%s", of->name[0] ? ": " : "", layer_geometry(of).chars);
    return made;
}

text describe_layer(const layer *of) {
    return text_of("%s (%s): output %" PRId64 "x%" PRId64 "x%s, %.4g MFLOP", layer_title(of).chars,
                   shown_name(of->class_name).chars, of->batch, of->out_channels,
                   join_sizes(of->rank, of->output).chars, layer_flops(of) / 1e6);
}

text describe_cpu(void) {
    const pk_cpu_info *cpu = pk_cpu();
    return text_of("%s, %d core%s; L1 %s, L2 %s, L3 %s", cpu->name, cpu->cores,
                   cpu->cores == 1 ? "" : "s", format_bytes((double)cpu->l1_bytes).chars,
                   format_bytes((double)cpu->l2_bytes).chars,
                   format_bytes((double)cpu->l3_bytes).chars);
}

text describe_compiler(void) {
#ifdef __clang__
    return text_of("Clang %d.%d", __clang_major__, __clang_minor__);
#else
    return text_of("GCC %d.%d", __GNUC__, __GNUC_MINOR__);
#endif
}

text describe_bandwidths(int threads) {
    text made = {0};
    for (memory_level level = 0; level < MEMORY_LEVELS; level++)
        append(&made, "%s GB/s in %s, ", format_giga(copy_bandwidth(level, threads)).chars,
               memory_level_names[level]);
    append(&made, "on %d thread%s", threads, threads == 1 ? "" : "s");
    return made;
}

text describe_conditions(const session *self) {
    const variant *first = self->variants.items;
    variant_differences differ = compare_variants(first, self->variants.count);
    text made = text_of("%s", pk_cpu()->name);
    if (!differ.algorithm && strcmp(first->algorithm, "auto") != 0)
        append(&made, ", %s", first->algorithm);
    if (!differ.isa)
        append(&made, ", %s", first->isa);
    if (!differ.type)
        append(&made, ", %s", pk_type_name(first->type));
    if (!differ.threads)
        append(&made, ", %d thread%s", first->threads, first->threads == 1 ? "" : "s");
    if (first->zeros > 0)
        append(&made, ", %g%% zeros", 100 * first->zeros);
    append(&made, "%s", self->options->cold ? ", cold weights" : "");
    return made;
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
