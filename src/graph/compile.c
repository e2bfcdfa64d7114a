/* The compiler's driver, and the checks of what a caller asks for. */
#include <math.h>

#include "src/base/isa.h"
#include "src/base/memory.h"
#include "src/conv/algorithms/algorithm.h"
#include "src/graph/compiler.h"
#include "src/threads/team.h"

static pk_status check_desc(const pk_graph *graph, const pk_compile_desc *desc) {
    PK_TRY(pk_check_count("output_count", desc->output_count, 1, INT64_MAX));
    PK_TRY(pk_check_given("outputs", desc->outputs));
    for (int i = 0; i < desc->output_count; i++)
        PK_TRY(pk_graph_check_node(graph, desc->outputs[i]));
    PK_TRY(pk_check_count("strip_rows", desc->strip_rows, -1, INT64_MAX));
    const char *algorithm = NULL;
    return pk_algorithm_resolve(desc->algorithm, &algorithm);
}

static pk_status choose_output(const pk_compiler *compiler, int i, const pk_layout *value,
                               pk_layout *output) {
    const pk_program_info *info = &compiler->program->info;
    const pk_layout *given = compiler->desc->output_layouts;
    pk_layout natural = pk_dense_like(info->input_count ? &info->inputs[0] : &(pk_layout){0},
                                      value->shape.rank, value->shape.dims);
    natural.type = value->type;
    if (given && given[i].channel_block)
        return pk_fail(PK_UNSUPPORTED, "output: a graph takes no channel block");
    return pk_choose_output(given ? &given[i] : &(pk_layout){0}, &natural, output);
}

/* Infers the layout of each of the caller's nodes, and records those of the inputs and the outputs.
 */
static pk_status bind_ends(pk_compiler *compiler, pk_layout *layouts, int *uses) {
    const pk_graph *graph = compiler->source;
    const pk_compile_desc *desc = compiler->desc;
    pk_program *program = compiler->program;
    for (int i = 0; i < desc->output_count; i++)
        uses[desc->outputs[i]]++;
    pk_graph_count_uses(graph, uses);
    PK_TRY(pk_graph_infer(graph, desc->input_layouts, uses, layouts));
    size_t ends = (size_t)graph->input_count + (size_t)desc->output_count;
    program->layouts = pk_alloc(ends, sizeof(pk_layout));
    program->extents = pk_alloc(ends, sizeof(pk_range));
    if (!program->layouts || !program->extents)
        return PK_NO_MEMORY;
    pk_layout *outputs = program->layouts + graph->input_count;
    program->info =
        (pk_program_info){compiler->kernels->isa, 0, desc->output_count, program->layouts, outputs};
    for (pk_node n = 0; n < graph->count; n++)
        if (graph->nodes[n]->op == PK_OP_INPUT)
            program->layouts[program->info.input_count++] = layouts[n];
    for (int i = 0; i < desc->output_count; i++)
        PK_TRY(pk_blame(graph->nodes[desc->outputs[i]], desc->outputs[i],
                        choose_output(compiler, i, &layouts[desc->outputs[i]], &outputs[i])));
    for (size_t i = 0; i < ends; i++)
        program->extents[i] = pk_byte_extent(&program->layouts[i]);
    return PK_OK;
}

/* Packed weights stay in L3 up to this share of it. Their transforms are several times as large,
 * and the activations need the cache too. */
static const double WEIGHTS_SHARE = 2.0 / 3;

static bool outgrows_caches(const pk_graph *graph, const pk_machine *machine) {
    size_t bytes = 0;
    for (pk_node n = 0; n < graph->count; n++)
        if (graph->nodes[n]->op == PK_OP_CONV || graph->nodes[n]->op == PK_OP_LINEAR)
            bytes += graph->nodes[n]->conv->packed_bytes;
    return (double)bytes > WEIGHTS_SHARE * (double)machine->l3;
}

static pk_status lower_source(pk_compiler *compiler) {
    size_t count = (size_t)compiler->source->count;
    int *uses = pk_alloc_zeroed(count, sizeof(int));
    pk_layout *layouts = pk_alloc(count, sizeof(pk_layout));
    pk_status status = uses && layouts ? bind_ends(compiler, layouts, uses) : PK_NO_MEMORY;
    if (status == PK_OK)
        status = pk_lower_graph(compiler, layouts, uses);
    pk_free(uses);
    pk_free(layouts);
    PK_TRY(status);
    compiler->layouts = compiler->graph->layouts;
    compiler->uses = pk_alloc_zeroed((size_t)compiler->graph->count, sizeof(int));
    compiler->values = pk_alloc((size_t)compiler->graph->count, sizeof(pk_value));
    if (!compiler->uses || !compiler->values)
        return PK_NO_MEMORY;
    for (int i = 0; i < compiler->desc->output_count; i++)
        compiler->uses[compiler->outputs[i]]++;
    pk_graph_count_uses(compiler->graph, compiler->uses);
    return PK_OK;
}

pk_status pk_compile_layers(pk_compiler *compiler) {
    PK_TRY(check_desc(compiler->source, compiler->desc));
    PK_TRY(pk_kernels_for(compiler->desc->isa, &compiler->kernels));
    pk_program *program = compiler->program = pk_alloc_zeroed(1, sizeof(pk_program));
    PK_TRY(pk_check_memory(program));
    program->machine = pk_machine_of(compiler->desc->cpu, compiler->kernels->lanes);
    PK_TRY(pk_team_size(&program->machine, &(pk_run_options){.threads = compiler->desc->threads},
                        INFINITY, 0, &compiler->threads));
    compiler->cold_weights = outgrows_caches(compiler->source, &program->machine);
    PK_TRY(lower_source(compiler));
    pk_fuse_epilogues(compiler);
    pk_fuse_terms(compiler);
    PK_TRY(pk_place_values(compiler));
    return pk_emit_layers(compiler);
}

void pk_compiler_release(pk_compiler *compiler) {
    pk_free(compiler->uses);
    pk_graph_destroy(compiler->graph);
    pk_free(compiler->outputs);
    pk_free(compiler->origins);
    pk_free(compiler->values);
}

static pk_status run_passes(pk_compiler *compiler) {
    PK_TRY(pk_compile_layers(compiler));
    PK_TRY(pk_choose_steps(compiler));
    pk_program *program = compiler->program;
    PK_TRY(pk_pack_arena(program));
    /* A run on the threads that the program is tuned for then allocates nothing. */
    return pk_scratch_reserve(&program->reserved,
                              pk_program_scratch_bytes(program, compiler->threads));
}

pk_status pk_graph_compile(const pk_graph *graph, const pk_compile_desc *desc,
                           pk_program **program) {
    PK_REQUIRE(graph, desc, program);
    pk_compiler compiler = {.source = graph, .desc = desc};
    pk_status status = run_passes(&compiler);
    pk_compiler_release(&compiler);
    if (status == PK_OK)
        *program = compiler.program;
    else
        pk_program_destroy(compiler.program);
    return status;
}
