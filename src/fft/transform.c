#include "src/fft/transform.h"

#include <math.h>

#include "src/base/memory.h"

enum { BATCH_INPUTS = 32, BATCH_PRODUCTS = 128 };

/* A transform touches this many times its window: the input, the work buffer, the twiddles, the
 * taps' spectrum and the output. */
static const double WORKING_SET_WINDOWS = 5.5;
/* Beside its spectra, a filter keeps its samples and work buffers in the cache. */
static const double FOOTPRINT_PER_SPECTRA = 1.5;

/* The cycles for each pair of a forward or an inverse transform that lies in L1. */
static double one_way_cycles(const pk_machine *machine, int64_t pairs) {
    return pk_price(machine, PK_FFT_LEVEL, __builtin_ctzll(pairs)) +
           pk_price(machine, PK_FFT_LANE_LEVEL, __builtin_ctz(machine->lanes) - 2);
}

/* How many times a cache would have to double to hold `bytes`. */
static double doublings(double bytes, int64_t cache) {
    return bytes > (double)cache ? log2(bytes / (double)cache) : 0;
}

double pk_transform_cycles(const pk_machine *machine, int64_t floats) {
    int64_t pairs = floats / (2 * machine->lanes);
    double bytes = WORKING_SET_WINDOWS * sizeof(float) * (double)floats;
    double waits = pk_price(machine, PK_FFT_PAST_L1, doublings(bytes, machine->l1)) +
                   pk_price(machine, PK_FFT_PAST_L2, doublings(bytes, machine->l2 / 2));
    return pk_price(machine, PK_FFT_CALL, 1) + 2 * one_way_cycles(machine, pairs) * (double)pairs +
           waits * (double)floats;
}

double pk_product_cycles(const pk_machine *machine, int64_t floats, double bytes) {
    double fetched = bytes > (double)machine->l1 / 2 ? 2 * sizeof(float) * (double)floats : 0;
    return fmax(pk_price(machine, PK_FFT_PRODUCT, (double)floats / (2 * machine->lanes)),
                pk_traffic_cycles(machine, fetched, FOOTPRINT_PER_SPECTRA * bytes));
}

/* Writes the list of steps. While `transform` is NULL, it only counts them. */
typedef struct {
    pk_transform *transform;
    const pk_machine *machine;
    int64_t grain;   /* the most pairs in a filtering step */
    int64_t columns; /* the most columns in one step of a radix-4 pass */
    double filter_cycles;
    int64_t count;
    double cycles;
} lister;

static void add_step(lister *list, pk_fft_step_kind kind, pk_fft_nodes nodes, pk_range columns) {
    int64_t pairs = nodes.count * nodes.pairs;
    int64_t first = nodes.first * nodes.pairs - nodes.total;
    double cycles = kind == PK_FFT_FILTER ? list->filter_cycles * (double)pairs
                                          : pk_price(list->machine, PK_FFT_COLUMN,
                                                     (double)(columns.end - columns.begin));
    int64_t pair = 2 * list->machine->lanes;
    pk_range floats = {pair * first, pair * (first + pairs)};
    if (list->transform)
        list->transform->steps[list->count] =
            (pk_fft_step){kind, nodes, floats, columns, list->cycles + cycles / 2};
    list->count++;
    list->cycles += cycles;
}

static void add_pass(lister *list, pk_fft_step_kind kind, pk_fft_nodes node) {
    for (int64_t at = 0; at < node.pairs / 4; at += list->columns)
        add_step(list, kind, node, (pk_range){at, pk_min(at + list->columns, node.pairs / 4)});
}

/* NOLINTNEXTLINE(misc-no-recursion): a level for each power of 4 */
static void add_node(lister *list, pk_fft_nodes node) {
    add_pass(list, node.first == 1 ? PK_FFT_ENTER : PK_FFT_SPLIT, node);
    pk_fft_nodes below = {node.twiddles, node.total, 4 * node.first, 1, node.pairs / 4};
    below.count = pk_clamp(list->grain / below.pairs, 1, 4);
    for (; below.first < 4 * node.first + 4; below.first += below.count) {
        if (below.pairs <= list->grain)
            add_step(list, PK_FFT_FILTER, below, (pk_range){0});
        else
            add_node(list, below);
    }
    add_pass(list, node.first == 1 ? PK_FFT_LEAVE : PK_FFT_MERGE, node);
}

/* A filtering step gets a quarter of L1 for each of the buffers that it touches. */
static lister plan_steps(const pk_machine *machine, int64_t total, int64_t partitions,
                         int64_t shares) {
    int64_t pair = 2 * machine->lanes;
    int64_t most = pk_min(total / shares, machine->l1 / (4 * pair * (int64_t)sizeof(float)));
    lister list = {.machine = machine, .grain = PK_FFT_MIN_PAIRS};
    while (2 * list.grain <= most)
        list.grain *= 2;
    double bytes = 2 * sizeof(float) * (double)(partitions * total * pair);
    list.filter_cycles = 2 * one_way_cycles(machine, list.grain) +
                         (double)partitions * pk_product_cycles(machine, pair, bytes);
    list.columns = shares > 1 ? 2 * pk_max(total / shares, PK_FFT_MIN_PAIRS) : total;
    return list;
}

pk_transform *pk_transform_create(const pk_kernels *kernels, const pk_machine *machine,
                                  int64_t floats, int64_t partitions, int64_t shares) {
    pk_fft_nodes root = {.total = floats / (2 * kernels->lanes), .first = 1, .count = 1};
    root.pairs = root.total;
    lister list = plan_steps(machine, root.total, partitions, shares);
    lister counter = list;
    add_node(&counter, root);
    int64_t head =
        pk_round_up(sizeof(pk_transform) + counter.count * sizeof(pk_fft_step), PK_CACHE_LINE);
    char *block = pk_alloc(head + kernels->fft->twiddle_floats(root.total) * sizeof(float), 1);
    if (!block)
        return NULL;
    kernels->fft->fill_twiddles(root.total, (float *)(block + head));
    root.twiddles = (float *)(block + head);
    list.transform = (pk_transform *)block;
    *list.transform = (pk_transform){kernels->fft, floats, partitions, counter.count};
    add_node(&list, root);
    for (int64_t s = 0; s < list.count; s++)
        list.transform->steps[s].due /= list.cycles;
    return list.transform;
}

static const pk_fft_inputs ONE_INPUT = {.count = 1};

static void analyse(const pk_fft_kernels *kernels, const pk_fft_job *job, const pk_fft_step *step) {
    const pk_fft_inputs *inputs = job->inputs ? job->inputs : &ONE_INPUT;
    int64_t at = step->floats.begin;
    float *spectrum = job->spectra + at * job->slots + (step->floats.end - at) * job->newest;
    for (int64_t i = 0; i < inputs->count; i++) {
        float *work = job->input_work + i * inputs->work_step + at;
        if (step->kind == PK_FFT_ENTER)
            kernels->enter(&step->nodes, step->columns, job->is_complex,
                           job->first_half + i * inputs->window_step,
                           job->second_half + i * inputs->window_step, work);
        else if (step->kind == PK_FFT_SPLIT)
            kernels->split(&step->nodes, step->columns, work);
        else
            kernels->forward(&step->nodes, work, spectrum + i * inputs->spectra_step);
    }
}

/* The offset, in a plane of the taps, of the bins that a step needs of the job's first partition.
 */
static int64_t taps_offset(const pk_transform *transform, const pk_fft_job *job,
                           const pk_fft_step *step) {
    return step->floats.begin * transform->partitions +
           job->partitions.begin * (step->floats.end - step->floats.begin);
}

/* Lists the products of one input's first `count` partitions, which wrap around its delay line. */
static void list_products(const pk_fft_job *job, int64_t size, const float *slots,
                          const float *taps, int64_t count, pk_fft_products lists[2]) {
    int64_t unwrapped = pk_min(count, job->slots - job->newest);
    lists[0] = (pk_fft_products){slots + job->newest * size, taps, unwrapped};
    lists[1] = (pk_fft_products){slots, taps + unwrapped * size, count - unwrapped};
}

/* The inputs are summed in batches, which keeps the chains of additions short. */
static void multiply_inputs(const pk_transform *transform, const pk_fft_job *job, int64_t size,
                            const float *slots, const float *taps, int64_t phase, float *work) {
    const pk_fft_inputs *inputs = job->inputs;
    pk_fft_products lists[2 * BATCH_INPUTS];
    for (int64_t i = 0; i < inputs->count;) {
        bool adds = i > 0;
        int64_t listed = 0;
        for (int64_t terms = 0;
             i < inputs->count && listed < 2 * BATCH_INPUTS && terms < BATCH_PRODUCTS; i++) {
            int64_t count = job->partitions.end - job->partitions.begin - inputs->left_out[i];
            if (count == 0 || !inputs->links[i * job->phases + phase])
                continue;
            list_products(job, size, slots + i * inputs->spectra_step, taps + i * inputs->taps_step,
                          count, lists + listed);
            listed += 2;
            terms += count;
        }
        transform->kernels->multiply(size, lists, listed, adds, work);
    }
}

static void filter(const pk_transform *transform, const pk_fft_job *job, const pk_fft_step *step,
                   int64_t phase, float *work) {
    int64_t size = step->floats.end - step->floats.begin;
    const float *slots = job->spectra + step->floats.begin * job->slots;
    const float *taps = pk_plane(job->taps, phase) + taps_offset(transform, job, step);
    if (job->inputs) {
        multiply_inputs(transform, job, size, slots, taps, phase, work);
    } else {
        pk_fft_products lists[2];
        list_products(job, size, slots, taps, job->partitions.end - job->partitions.begin, lists);
        transform->kernels->multiply(size, lists, 2, false, work);
    }
    transform->kernels->inverse(&step->nodes, work);
}

static void synthesise(const pk_transform *transform, const pk_fft_job *job,
                       const pk_fft_step *step) {
    for (int64_t phase = 0; phase < job->phases; phase++) {
        float *work = pk_plane(job->output_work, phase) + step->floats.begin;
        if (step->kind == PK_FFT_LEAVE)
            transform->kernels->leave(&step->nodes, step->columns, job->is_complex, work, job->kept,
                                      pk_plane(job->output, phase));
        else if (step->kind == PK_FFT_MERGE)
            transform->kernels->merge(&step->nodes, step->columns, work);
        else
            filter(transform, job, step, phase, work);
    }
}

void pk_transform_run(const pk_transform *transform, const pk_fft_job *job, pk_range steps,
                      int sides) {
    for (int64_t s = steps.begin; s < steps.end; s++) {
        const pk_fft_step *step = &transform->steps[s];
        if (step->kind == PK_FFT_FILTER && job->output_work.data == job->spectra) {
            transform->kernels->filter(&step->nodes,
                                       job->taps.data + taps_offset(transform, job, step),
                                       job->spectra + step->floats.begin);
            continue;
        }
        if ((sides & PK_FFT_ANALYSE) && step->kind <= PK_FFT_FILTER)
            analyse(transform->kernels, job, step);
        if ((sides & PK_FFT_SYNTHESISE) && step->kind >= PK_FFT_FILTER)
            synthesise(transform, job, step);
    }
}
