#include "src/machine/machine.h"

/* Larger caches are shared with other cores, or would make the scratch large for no gain. */
enum { LEAST_L2 = 128 << 10, MOST_L2 = 2 << 20, MOST_L3 = 16 << 20 };
enum { CACHE_WAYS = 8, FAR_IN_L2S = 8 };

/* A working set stays in L2 up to this share of it. */
static const double L2_SHARE = 0.75;
/* In sizes of L2: where written data begin to spill, where all do, and where that costs double. */
static const double SPILL_START = 0.45, SPILL_END = 1.35, SPILL_DOUBLING = 12;
/* The share of the shorter of two overlapped times that still shows. */
static const double EXPOSED_SHARE = 0.25;

const pk_priced_item pk_items[PK_ITEMS] = {
#define PK_PRICE(name, kind, ...) {#name, PK_##kind, {__VA_ARGS__}},
#include "src/machine/prices/all.def"
#undef PK_PRICE
};

const char *pk_item_name(int index) {
    return index >= 0 && index < PK_ITEMS ? pk_items[index].name : NULL;
}

static int64_t size_or(size_t given, size_t own, int64_t most) {
    size_t size = given ? given : own;
    return size < (size_t)most ? (int64_t)size : most;
}

pk_machine pk_machine_of(const pk_cpu_info *cpu, int lanes) {
    const pk_cpu_info *own = pk_cpu();
    cpu = cpu ? cpu : own;
    int64_t l2 = pk_max(LEAST_L2, size_or(cpu->l2_bytes, own->l2_bytes, MOST_L2));
    /* Other layers and other cores want the shared cache too. */
    return (pk_machine){
        pk_max(PK_CROWDED_PITCH * CACHE_WAYS, size_or(cpu->l1_bytes, own->l1_bytes, l2)), l2,
        size_or(cpu->l3_bytes, own->l3_bytes, 2 * (int64_t)MOST_L3) / 2, lanes};
}

void pk_add_work(pk_work *work, const pk_work *more, double times) {
    for (int kind = 0; kind < PK_ITEM_KINDS; kind++)
        work->cycles[kind] += times * more->cycles[kind];
    for (int item = 0; item < PK_ITEMS; item++)
        work->counts[item] += (float)times * more->counts[item];
}

bool pk_stays_in_l2(const pk_machine *machine, double footprint) {
    return footprint <= L2_SHARE * (double)machine->l2;
}

bool pk_has_far_rows(const pk_machine *machine, double bytes) {
    return bytes > FAR_IN_L2S * (double)machine->l2;
}

double pk_spilled_share(const pk_machine *machine, double footprint) {
    double size = footprint / (double)machine->l2;
    double share = (size - SPILL_START) / (SPILL_END - SPILL_START);
    return pk_smaller(1, pk_larger(0, share)) * (1 + size / SPILL_DOUBLING);
}

/* The shares of a working set that come from L2, L3 and memory. */
static void find_levels(const pk_machine *machine, double footprint, double *shares) {
    shares[0] = pk_stays_in_l2(machine, footprint);
    shares[2] = shares[0] ? 0 : pk_larger(0, 1 - (double)machine->l3 / 2 / footprint);
    shares[1] = 1 - shares[0] - shares[2];
}

void pk_count_traffic(pk_work *work, pk_item_kind kind, double bytes, double footprint) {
    double shares[3];
    find_levels(work->machine, footprint, shares);
    for (int level = 0; level < 3; level++)
        pk_count(work, (kind == PK_FETCH ? PK_L2_FETCH : PK_L2_WAIT) + level,
                 shares[level] * bytes / PK_CACHE_LINE);
}

double pk_traffic_cycles(const pk_machine *machine, double bytes, double footprint) {
    double shares[3];
    double cycles = 0;
    find_levels(machine, footprint, shares);
    for (int level = 0; level < 3; level++)
        cycles += pk_price(machine, PK_L2_FETCH + level, shares[level] * bytes / PK_CACHE_LINE);
    return cycles;
}

double pk_overlapped(double core, double fetch) {
    return pk_larger(core, fetch) + EXPOSED_SHARE * pk_smaller(core, fetch);
}

int64_t pk_rows_held(int64_t cache, int64_t pitch) {
    int64_t way = (int64_t)1 << (63 - __builtin_clzll((uint64_t)(cache / CACHE_WAYS)));
    return cache / pk_max(PK_CACHE_LINE, pk_gcd(pk_abs(pitch), way));
}
