/* Padding, and moving blocks of pixels to and from the channels. */
#include "arguments.h"
#include "operators.h"

static pk_border read_border(pk_ort_reader *reader) {
    static const char *const names[] = {"constant", "reflect", "edge", "wrap"};
    int border = pk_ort_choice(reader->node, "mode", names, sizeof names / sizeof *names);
    pk_ort_require(reader, border >= 0, "its mode is unknown");
    return border >= 0 ? (pk_border)border : PK_BORDER_ZEROS;
}

/* A pad that lists no axes has a pair of pads for each; `axis` is then their count. */
static const char *pads_each_axis(const pk_node_desc *desc, const pk_shape *input) {
    return desc->axis == 0 || desc->axis == input->rank ? NULL : "its pads have another rank";
}

/* The graph mirrors or wraps an axis only once, which can be checked only for known dims. The CPU
 * provider refuses a longer mirror too. */
static void read_pad(pk_ort_reader *reader) {
    const pk_ort_node *node = reader->node;
    pk_ort_list pads = pk_ort_ints(reader, "pads", 1);
    pk_ort_list axes = pk_ort_ints(reader, NULL, 3);
    pk_node_desc desc = {PK_OP_PAD, .count = pads.count / 2,
                         .axis = axes.given ? 0 : pads.count / 2};
    pk_ort_require_float(reader);
    pk_ort_require(reader,
                   pads.count > 0 && pads.count == 2 * (axes.given ? axes.count : desc.count),
                   "its pads are not a pair for each axis");
    desc.pad.border = read_border(reader);
    desc.pad.value = pk_ort_scalar(reader, pk_ort_input(node, 2), pk_ort_float(node, "value", 0));
    pk_ort_require(reader,
                   desc.pad.border != PK_BORDER_CIRCULAR || pk_ort_is_fixed(&node->inputs[0]->form),
                   "it wraps an input of open size");
    for (int i = 0; i < desc.count && !reader->declined; i++) {
        desc.axes[i] = axes.given ? axes.items[i] : i;
        desc.pad.before[i] = pads.items[i];
        desc.pad.after[i] = pads.items[desc.count + i];
        pk_ort_require(reader, desc.pad.before[i] >= 0 && desc.pad.after[i] >= 0,
                       "a pad is negative");
    }
    pk_ort_map(reader, (pk_ort_step){desc, .guard = pads_each_axis});
}

static void read_shuffle(pk_ort_reader *reader) {
    const pk_ort_node *node = reader->node;
    pk_node_desc desc = {
        pk_ort_is(node, "DepthToSpace") ? PK_OP_DEPTH_TO_SPACE : PK_OP_SPACE_TO_DEPTH,
        .shuffle = {pk_ort_int(node, "blocksize", 0), pk_ort_says(node, "mode", "DCR", "CRD")}};
    pk_ort_require(reader,
                   desc.shuffle.channels_outermost || pk_ort_says(node, "mode", "DCR", "DCR"),
                   "its mode is unknown");
    pk_ort_map(reader, (pk_ort_step){desc});
}

const pk_ort_operator pk_ort_rearranging_operators[] = {
    {"Pad", 2, PK_ORT_BESIDE, read_pad, "mode pads value"},
    {"DepthToSpace", 1, PK_ORT_BESIDE, read_shuffle, "blocksize mode", .picks_elements = true},
    {"SpaceToDepth", 1, PK_ORT_BESIDE, read_shuffle, "blocksize", .picks_elements = true},
    {0}};
