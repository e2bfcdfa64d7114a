#include "kernels/vec/vec.h"

#include "common/integer.h"
#include "kernels/shared/chain.h"
#include "kernels/shared/live.h"
#include "kernels/sliding/slide.h"
#include "kernels/sliding/sweep_inline.h"

/* A register tile is OUTPUTS by WIDE vectors where lanes are channels, and SUMS by 1 where they are
 * pixels. */
enum { OUTPUTS = 7, WIDE = PK_REGISTERS >= 32 ? 2 : 1, SUMS = OUTPUTS * WIDE };

/* Each operand's offset at some turn of the loops. */
typedef struct {
    int64_t input, weight, bias, output, residual;
} place;

/* An entry as one stretch's tiles read it. */
typedef struct {
    int64_t input, weight; /* These count bytes. */
    uint32_t live;         /* Bit p says that position p is live. */
    int32_t taps;          /* It is negated for a stride of 2. */
} step;

/* A stretch is one tile's length of the sliding axis. Its tiles, one for each vector and line, have
 * the same live positions. */
typedef struct {
    const pk_slide_job *job;
    int64_t count; /* The last stretch may have fewer outputs than a tile. */
    pk_bursts *bursts;
    int64_t cell_step; /* The floats from one position to the next. */
    step entries[PK_SLIDE_MAX_ENTRIES];
    int16_t chain_ends[PK_SLIDE_MAX_ENTRIES]; /* For each entry, where its chain ends. */
} stretch;

/* What a tile's loops are compiled for. */
typedef struct {
    pk_slide_mode mode;
    int vectors;
    bool partial;
    bool chained;  /* Its sum has several chains. */
    bool interior; /* It has all its outputs, and every position is live for every entry. */
} kind;

PK_INLINE int outputs_of(pk_slide_mode mode) {
    return mode >= PK_SLIDE_ROW ? SUMS : OUTPUTS;
}

PK_INLINE place advanced(place at, const pk_slide_loop *loop, int64_t turns) {
    return (place){at.input + turns * loop->input, at.weight + turns * loop->weight,
                   at.bias + turns * loop->bias, at.output + turns * loop->output,
                   at.residual + turns * loop->residual};
}

/* A group's members take the same loads in turn, each through its own permutation. */
PK_INLINE void slide_members(kind tile, int taps, int stride, const pk_slide_job *job, sweep loads,
                             pk_vec *sums) {
    for (int64_t left = tile.mode == PK_SLIDE_GROUPS ? job->members : 1; left > 0; left--) {
        if (tile.interior) /* A constant, which removes the test at each position. */
            loads.live = UINT32_MAX;
        slide_vectors(tile.mode, tile.partial, tile.vectors, outputs_of(tile.mode), taps, stride,
                      &loads, sums);
        loads.weights += job->member_step;
        loads.sources += 1;
        if (tile.mode == PK_SLIDE_GROUPS)
            __asm__("" : "+r"(loads.input), "+r"(loads.live)); /* Hoisting would spill. */
    }
}

PK_INLINE void slide_taps(kind tile, int taps, const pk_slide_job *job, sweep loads, pk_vec *sums) {
    if (taps == 3)
        slide_members(tile, 3, 1, job, loads, sums);
    else if (taps == -3)
        slide_members(tile, 3, 2, job, loads, sums);
    else if (taps == 7)
        slide_members(tile, 7, 1, job, loads, sums);
    else if (taps == 5)
        slide_members(tile, 5, 1, job, loads, sums);
    else if (taps == 1)
        slide_members(tile, 1, 1, job, loads, sums);
    else if (taps == 2)
        slide_members(tile, 2, 1, job, loads, sums);
    else if (taps == -5)
        slide_members(tile, 5, 2, job, loads, sums);
    else if (taps == 4)
        slide_members(tile, 4, 1, job, loads, sums);
    else
        slide_members(tile, 6, 1, job, loads, sums);
}

PK_INLINE pk_part lanes_from(pk_range lanes, int64_t first) {
    return pk_lanes_between(pk_clamp(lanes.begin - first, 0, PK_LANES),
                            pk_clamp(lanes.end - first, 0, PK_LANES));
}

/* `loads` has the line's pointers, and the input of the tile's last vector starts at lane `lane`.
 */
PK_INLINE void add_entries(kind tile, const stretch *tiles, sweep loads, int64_t lane,
                           pk_range entries, pk_vec *sums) {
    const pk_slide_job *job = tiles->job;
    const char *input = (const char *)loads.input;
    const char *weights = (const char *)loads.weights;
    const step *end = tiles->entries + entries.end;
    for (const step *entry = tiles->entries + entries.begin; entry < end; entry++) {
        loads.input = (const float *)(input + entry->input);
        loads.weights = (const float *)(weights + entry->weight);
        loads.live = entry->live;
        if (tile.partial && tile.mode >= PK_SLIDE_ROW) {
            pk_range lanes = job->entries[entry - tiles->entries].lanes;
            loads.low = lanes_from(lanes, lane);
            loads.high = lanes_from(lanes, lane + PK_LANES);
        }
        slide_taps(tile, entry->taps, job, loads, sums);
    }
}

/* The bias is a chain by itself, so that no entry's chain depends on which others are listed. */
PK_INLINE void add_chains(kind tile, const stretch *tiles, sweep loads, int64_t lane,
                          pk_range entries, pk_vec *sums) {
    int count = tile.vectors * outputs_of(tile.mode);
    pk_total totals[SUMS];
    memset(totals, 0, (size_t)count * sizeof *totals);
    for (pk_range chain = {0, entries.begin};;) {
        PK_UNROLL
        for (int n = 0; n < count; n++) {
            pk_add_to_total(&totals[n], sums[n]);
            sums[n] = pk_zero();
        }
        if (chain.end >= entries.end)
            break;
        chain = (pk_range){chain.end, pk_min(entries.end, tiles->chain_ends[chain.end])};
        add_entries(tile, tiles, loads, lane, chain, sums);
    }
    PK_UNROLL
    for (int n = 0; n < count; n++)
        sums[n] = pk_round_total(&totals[n]);
}

/* Scales integer sums. Returns true where that finishes them, as bytes. */
PK_INLINE bool requantize(kind tile, const stretch *tiles, place at, int64_t width, pk_vec *sums) {
    const pk_slide_job *job = tiles->job;
    const pk_narrowing *narrowing = job->epilogue.narrowing;
    pk_byte_rows to = {
        (char *)job->output + at.output, false, NULL, job->step.output, tiles->count, width};
    if (job->epilogue.scales)
        pk_scale_sums(OUTPUTS, tile.vectors, PK_BY_LANE, true, &job->epilogue, at.bias,
                      job->vectors.bias, sums);
    if (!narrowing)
        return false;
    if (width == PK_LANES || (!tile.partial && tile.mode == PK_SLIDE_LANES)) {
        pk_finish_bytes(OUTPUTS, tile.vectors, false, PK_WORD == 4, narrowing, sums, to);
        return true;
    }
    PK_UNROLL
    for (int v = 0; v < tile.vectors; v++, to.first += width) {
        pk_vec column[OUTPUTS];
        PK_UNROLL
        for (int p = 0; p < OUTPUTS; p++)
            column[p] = sums[p * tile.vectors + v];
        pk_finish_bytes(OUTPUTS, 1, true, PK_WORD == 4, narrowing, column, to);
    }
    return true;
}

PK_INLINE void finish(kind tile, bool cut, const stretch *tiles, const float *output,
                      const float *residual, int64_t width, pk_vec *sums) {
    const pk_slide_job *job = tiles->job;
    int64_t twin = cut && tile.mode == PK_SLIDE_GROUPS ? job->vectors.output : PK_LANES;
    pk_tile_shape shape = {outputs_of(tile.mode), tile.vectors, cut_of(tile.mode, cut),
                           tiles->count, pk_first_lanes(width)};
    pk_finish(shape, (pk_tile_place){residual, job->step.residual, twin}, job->epilogue.activation,
              (pk_tile_place){output, job->step.output, twin}, sums);
}

PK_INLINE void finish_line(kind tile, const stretch *tiles, const place *first, int64_t line,
                           int64_t width, pk_vec *sums) {
    const pk_slide_job *job = tiles->job;
    if (PK_INTEGERS && requantize(tile, tiles, advanced(*first, &job->lines, line), width, sums))
        return;
    float *output = job->output + first->output + line * job->lines.output;
    const float *residual = job->epilogue.residual;
    residual = residual ? residual + first->residual + line * job->lines.residual : NULL;
    if (width < PK_LANES && (tile.partial || tile.mode == PK_SLIDE_GROUPS))
        finish(tile, true, tiles, output, residual, width, sums);
    else
        finish(tile, false, tiles, output, residual, width, sums);
    pk_activate_stored(&job->epilogue, output, NULL, job->step.output, tiles->count,
                       (tile.vectors - 1) * job->vectors.output + width);
}

/* Computes the tile that starts at `vector` on every line. Where lanes are pixels, each line may be
 * another channel's. */
PK_INLINE void run_lines(kind tile, const stretch *tiles, const place *start, int64_t vector) {
    const pk_slide_job *job = tiles->job;
    const place first = advanced(*start, &job->vectors, vector);
    int64_t last = vector + tile.vectors - 1;
    int64_t width = pk_min(job->vectors.output, job->width - last * job->vectors.output);
    int64_t lane = last * job->vectors.input;
    const float *bias = pk_bias_at(&job->epilogue, first.bias);
    sweep loads = {.input = job->input + first.input,
                   .weights = job->weights + first.weight,
                   .input_step = tiles->cell_step,
                   .weight_step = job->step.weight,
                   .twin_input = job->vectors.input,
                   .twin_weight = job->vectors.weight};
    if (tile.mode == PK_SLIDE_GROUPS)
        memcpy(&loads.sources, job->sources, sizeof loads.sources);
    if (tile.partial && job->entry_count > 0)
        loads.low = lanes_from(job->entries->lanes, lane);
    for (int64_t line = 0; line < job->lines.count; line++) {
        pk_vec sums[SUMS];
        if (tiles->bursts)
            pk_burst(tiles->bursts);
        pk_start_sums(outputs_of(tile.mode), tile.vectors, spread_of(tile.mode), bias,
                      tile.mode == PK_SLIDE_LANES ? PK_LANES : job->vectors.bias, sums);
        pk_range entries =
            tile.mode < PK_SLIDE_ROW ? job->line_entries[line] : (pk_range){0, job->entry_count};
        if (tile.chained)
            add_chains(tile, tiles, loads, lane, entries, sums);
        else
            add_entries(tile, tiles, loads, lane, entries, sums);
        finish_line(tile, tiles, &first, line, width, sums);
        loads.input += job->lines.input;
        if (tile.mode >= PK_SLIDE_ROW) {
            loads.weights += job->lines.weight;
            bias += job->epilogue.bias ? job->lines.bias : 0;
        }
    }
}

typedef void vector_loop(const stretch *tiles, const place *start, pk_range vectors);

/* Each kind of tile gets a function, so that it has the registers to itself. Integer sums never
 * have several chains. */
#define DEFINE_LOOP(name, mode, partial, chained, interior)                                        \
    static void name##_##mode(const stretch *tiles, const place *start, pk_range vectors) {        \
        enum { STEP = (partial) || (mode) >= PK_SLIDE_ROW ? 1 : WIDE };                            \
        if (PK_INTEGERS && ((chained) || (mode) >= PK_SLIDE_ROW))                                  \
            return;                                                                                \
        for (int64_t vector = vectors.begin; vector < vectors.end; vector += STEP)                 \
            run_lines((kind){mode, STEP, partial, chained, interior}, tiles, start, vector);       \
    }
#define DEFINE_LOOPS(mode)                                                                         \
    DEFINE_LOOP(interior, mode, false, false, true)                                                \
    DEFINE_LOOP(whole, mode, false, false, false)                                                  \
    DEFINE_LOOP(partial, mode, true, false, false)                                                 \
    DEFINE_LOOP(chained, mode, false, true, false)                                                 \
    DEFINE_LOOP(chained_partial, mode, true, true, false)
#define NAME_LOOPS(mode)                                                                           \
    [mode] = {{interior_##mode, whole_##mode, partial_##mode},                                     \
              {chained_##mode, chained_##mode, chained_partial_##mode}},
#define EACH_MODE(X) X(PK_SLIDE_LANES) X(PK_SLIDE_GROUPS) X(PK_SLIDE_ROW) X(PK_SLIDE_ROW_2)

EACH_MODE(DEFINE_LOOPS)

typedef struct {
    vector_loop *interior, *whole, *partial;
} loop_set;

static const loop_set loops[][2] = {EACH_MODE(NAME_LOOPS)};

static const loop_set *loops_of(const pk_slide_job *job) {
    return &loops[job->mode][!PK_INTEGERS && job->chain];
}

/* The vectors whose loads are whole for every entry, and which store all that a vector can. */
static pk_range whole_vectors(const pk_slide_job *job) {
    pk_range lanes = {0, INT64_MAX / 2};
    for (int64_t e = 0; e < job->entry_count; e++)
        lanes = (pk_range){pk_max(lanes.begin, job->entries[e].lanes.begin),
                           pk_min(lanes.end, job->entries[e].lanes.end)};
    int64_t reach = job->mode == PK_SLIDE_ROW_2 ? 2 * PK_LANES : PK_LANES;
    int64_t begin = pk_ceil_div(lanes.begin, job->vectors.input);
    int64_t end = pk_min(pk_floor_div(lanes.end - reach, job->vectors.input) + 1,
                         job->width / job->vectors.output);
    if (end <= begin || (job->mode == PK_SLIDE_LANES && job->vectors.output < PK_LANES))
        return (pk_range){0, 0};
    return (pk_range){begin, end - (job->mode < PK_SLIDE_ROW ? (end - begin) % WIDE : 0)};
}

/* Channels that end in a vector and a part of one still fill a wide tile. */
__attribute__((noinline)) static void run_tail(const stretch *tiles, const place *start,
                                               pk_range vectors) {
    if (WIDE == 2 && PK_FREE_PARTS && !PK_INTEGERS && tiles->job->mode == PK_SLIDE_LANES &&
        vectors.end - vectors.begin == 2 && !tiles->job->chain)
        run_lines((kind){PK_SLIDE_LANES, WIDE, true}, tiles, start, vectors.begin);
    else
        loops_of(tiles->job)->partial(tiles, start, vectors);
}

/* Returns whether the stretch lies in the interior. */
static bool enter_stretch(stretch *tiles, int64_t first) {
    const pk_slide_job *job = tiles->job;
    tiles->count = pk_min(outputs_of(job->mode), job->step.count - first);
    bool interior = tiles->count == outputs_of(job->mode);
    for (int64_t e = 0; e < job->entry_count; e++) {
        const pk_slide_entry *entry = &job->entries[e];
        assert(entry->taps >= 1 && entry->taps <= PK_SLIDE_MAX_TAPS);
        assert(job->stride == 1 || (job->stride == 2 && pk_slides_by_2(entry->taps)));
        int64_t reach = (tiles->count - 1) * job->stride + entry->taps;
        uint32_t live = pk_live_bits(entry->positions, first * job->stride, reach);
        tiles->entries[e] =
            (step){entry->input * (int64_t)sizeof(float), entry->weight * (int64_t)sizeof(float),
                   live, job->stride == 2 ? -entry->taps : entry->taps};
        interior &= live == (1U << reach) - 1;
    }
    return interior;
}

static void find_chains(stretch *tiles) {
    const pk_slide_job *job = tiles->job;
    for (int64_t e = job->entry_count - 1, end = e + 1; e >= 0; e--) {
        if (job->entries[e].number / job->chain != job->entries[end - 1].number / job->chain)
            end = e + 1;
        tiles->chain_ends[e] = (int16_t)end;
    }
}

/* Where lanes are pixels, each stretch has bursts of its own. */
static pk_bursts bursts_at(const pk_slide_job *job, const place *at) {
    pk_bytes ranges[PK_BURSTS] = {job->bursts[0], job->bursts[1]};
    ranges[0].first += at->input * (int64_t)sizeof(float);
    ranges[1].first += at->output * (int64_t)sizeof(float);
    return pk_bursts_over(ranges, job->vectors.count * job->lines.count);
}

static void run(const pk_slide_job *job) {
    assert(job->planes.count >= 1 && job->step.count >= 1 && job->lines.count >= 1);
    assert(job->vectors.count >= 1 && job->vectors.output <= PK_LANES);
    assert(job->vectors.count == pk_ceil_div(job->width, job->vectors.output));
    assert(job->entry_count <= PK_SLIDE_MAX_ENTRIES && !(PK_INTEGERS && job->mode >= PK_SLIDE_ROW));
    assert(pk_is_epilogue(&job->epilogue, PK_INTEGERS));
    stretch tiles;
    tiles.job = job;
    if (!PK_INTEGERS && job->chain)
        find_chains(&tiles);
    pk_bursts bursts;
    tiles.bursts = job->bursts[0].count > 0 ? &bursts : NULL;
    if (tiles.bursts)
        bursts = pk_bursts_over(job->bursts, pk_ceil_div(job->step.count, OUTPUTS) *
                                                 pk_ceil_div(job->vectors.count, WIDE) *
                                                 job->lines.count);
    tiles.cell_step = job->stride == 2 ? job->step.input / 2 : job->step.input;
    pk_range whole = whole_vectors(job);
    for (int64_t plane = 0; plane < job->planes.count; plane++)
        for (int64_t first = 0; first < job->step.count; first += outputs_of(job->mode)) {
            place at = advanced(advanced((place){0}, &job->planes, plane), &job->step, first);
            at.weight = plane * job->planes.weight;
            bool interior = enter_stretch(&tiles, first);
            if (tiles.bursts && job->mode >= PK_SLIDE_ROW)
                bursts = bursts_at(job, &at);
            if (whole.begin > 0)
                loops_of(job)->partial(&tiles, &at, (pk_range){0, whole.begin});
            if (whole.end > whole.begin)
                (interior ? loops_of(job)->interior : loops_of(job)->whole)(&tiles, &at, whole);
            if (whole.end < job->vectors.count)
                run_tail(&tiles, &at, (pk_range){whole.end, job->vectors.count});
        }
}

const pk_slide_kernels PK_TYPED(pk_slide) = {.outputs = {OUTPUTS, SUMS}, .run = run};
