/* Figures and names as people read them. A figure of 0, which is unknown, gives "-". */
#ifndef BENCH_WORDS_H
#define BENCH_WORDS_H

#include "session.h"

text format_seconds(double seconds);
text format_bytes(double bytes);
text format_ratio(double ratio);
text format_share(double share);
text format_giga(double per_second);
text format_timing(const timing *of); /* the median and its spread */

/* The characters of UTF-8 text. */
int text_width(const char *chars);

/* Why a measurement is not verified. */
text describe_problem(const measurement *of);

/* The name, or a word for the lack of one. */
text network_title(const char *name);

/* Such as "64>128 56x56 k3 s2", or "maxpool 64 112x112 k3 s2". */
text layer_geometry(const layer *of);

/* The layer's name, if it has one, and its geometry. */
text layer_title(const layer *of);

/* The same, with its output and its work. */
text describe_layer(const layer *of);

/* The CPU, its cores and its caches. */
text describe_cpu(void);

text describe_compiler(void);
text describe_bandwidths(int threads);

/* The CPU, and the ISA, the type and the threads where all variants agree on them. */
text describe_conditions(const session *self);

/* The measured peak of each ISA and thread count that the session uses. */
text describe_peaks(const session *self);

#endif
