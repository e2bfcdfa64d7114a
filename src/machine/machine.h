/* The machine model. An algorithm counts what it would do, as items of work; this folder holds the
 * caches and each item's price, and turns the counts into cycles. docs/machine.md says how to refit
 * the prices. */
#ifndef PK_MACHINE_MACHINE_H
#define PK_MACHINE_MACHINE_H

#include "common/integer.h"
#include "patchkern/cpu.h"

/* The items, from the tables in prices/. */
typedef enum pk_item {
#define PK_PRICE(name, kind, lanes_4, lanes_8, lanes_16) PK_##name,
#include "src/machine/prices/all.def"
#undef PK_PRICE
    PK_ITEMS
} pk_item;

/* How an item's time adds to the others'. CORE is the core's own work. FETCH is traffic that is
 * prefetched, and so mostly runs beside that. WAIT runs beside nothing. */
typedef enum pk_item_kind { PK_CORE, PK_FETCH, PK_WAIT, PK_ITEM_KINDS } pk_item_kind;

typedef struct pk_machine {
    int64_t l1, l2, l3; /* the bytes of each cache that one core can count on */
    int lanes;          /* floats in a vector */
} pk_machine;

/* The model of a CPU with vectors of that many floats. NULL is the one that this process runs on,
 * and so are any sizes that are 0. */
pk_machine pk_machine_of(const pk_cpu_info *cpu, int lanes);

/* Counts of items. */
typedef struct pk_work {
    const pk_machine *machine;
    double cycles[PK_ITEM_KINDS];
    float counts[PK_ITEMS];
} pk_work;

typedef struct pk_priced_item {
    const char *name;
    pk_item_kind kind;
    float cycles[3]; /* with vectors of 4, 8 and 16 floats */
} pk_priced_item;

extern const pk_priced_item pk_items[PK_ITEMS];

/* The cycles of `count` items by themselves, for an algorithm to tell which of two resources binds.
 */
static inline double pk_price(const pk_machine *machine, pk_item item, double count) {
    return pk_items[item].cycles[machine->lanes >> 3] * count;
}

static inline void pk_count(pk_work *work, pk_item item, double count) {
    work->counts[item] += (float)count;
    work->cycles[pk_items[item].kind] += pk_price(work->machine, item, count);
}

/* Counts whichever of two kinds of work takes longer, since they run side by side. */
static inline void pk_count_slower(pk_work *work, pk_item first, double first_count, pk_item second,
                                   double second_count) {
    bool is_first = pk_price(work->machine, first, first_count) >=
                    pk_price(work->machine, second, second_count);
    pk_count(work, is_first ? first : second, is_first ? first_count : second_count);
}

void pk_add_work(pk_work *work, const pk_work *more, double times);

/* Counts reading or writing `bytes` in order, at whichever level holds a working set of `footprint`
 * bytes. `kind` is PK_FETCH or PK_WAIT. */
void pk_count_traffic(pk_work *work, pk_item_kind kind, double bytes, double footprint);

/* The cycles of such traffic by itself. */
double pk_traffic_cycles(const pk_machine *machine, double bytes, double footprint);

/* Whether a working set of that many bytes stays in L2. */
bool pk_stays_in_l2(const pk_machine *machine, double footprint);

/* Whether an input and an output of that many bytes in all are so much larger than L2 that a kernel
 * which works on several rows of a plane should prefetch them. */
bool pk_has_far_rows(const pk_machine *machine, double bytes);

/* The share of a working set that leaves L2 between its writing and its reading. It goes past 1 for
 * sets so large that they come back more slowly too. */
double pk_spilled_share(const pk_machine *machine, double footprint);

/* The time of the core's work and of the prefetched traffic that runs beside it. */
double pk_overlapped(double core, double fetch);

static inline double pk_cycles(const pk_work *work) {
    return pk_overlapped(work->cycles[PK_CORE], work->cycles[PK_FETCH]) + work->cycles[PK_WAIT];
}

/* The cycles that are lost when each line of `length` adjacent elements is split between two
 * threads, where a split wastes the work of about `wasted` elements. */
static inline double pk_split_cycles(const pk_work *work, int64_t wasted, int64_t length) {
    const double most_share = 0.4;
    return pk_cycles(work) * pk_smaller(most_share, (double)wasted / (double)pk_max(1, length));
}

/* Rows that lie a multiple of this many bytes apart fall in only a few of the L1 cache's sets. */
enum { PK_CROWDED_PITCH = 8 * PK_CACHE_LINE };

/* The distance to keep between rows of that many elements of `size` bytes, in elements. Rows of up
 * to a cache line stay dense. Longer ones start on a line, and never crowd the cache's sets. The
 * pitch never falls as the rows grow. */
static inline int64_t pk_pitch(int64_t elements, int64_t size) {
    int64_t bytes = elements * size;
    if (bytes <= PK_CACHE_LINE)
        return elements;
    bytes = (bytes + PK_CACHE_LINE - 1) & -PK_CACHE_LINE;
    return (bytes + (bytes % PK_CROWDED_PITCH ? 0 : PK_CACHE_LINE)) >> __builtin_ctzll(size);
}

/* A pitch that is only a float or two off a crowded one crowds a tile's rows too. This rounds such
 * a pitch to the whole cache lines, and leaves any other as it is. */
static inline int64_t pk_nearest_pitch(int64_t floats) {
    enum { DRIFT = 2 };
    int64_t rounded = pk_round_down(floats + DRIFT, PK_LINE_FLOATS);
    return rounded > 0 && rounded >= floats - DRIFT ? rounded : floats;
}

/* How many rows that lie `pitch` bytes apart a cache of that size can hold a line of at once. */
int64_t pk_rows_held(int64_t cache, int64_t pitch);

#endif
