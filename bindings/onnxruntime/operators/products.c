/* Matrix products with constant weights, which are layers of one tap. */
#include <stdlib.h>

#include "operators.h"
#include "patchkern/cpu.h"
#include "windows.h"

/* Whether a constant has one float for all the columns of a product, or one for each. */
static bool is_bias(const pk_ort_value *value, int64_t columns, int most_rank) {
    if (!value || !value->constant || !value->form.usable || value->form.type != PK_FLOAT32 ||
        value->form.rank > most_rank)
        return false;
    const pk_ort_form *form = &value->form;
    int64_t last = form->rank > 0 ? form->dims[form->rank - 1] : 1;
    return (last == 1 || last == columns) && (form->rank < 2 || form->dims[0] == 1);
}

/* Usual sizes stand in for the input's open dims. */
static int64_t count_rows(const pk_ort_form *input) {
    enum { USUAL_LENGTH = 16, MANY_ROWS = 1 << 20 };
    int64_t rows = 1;
    for (int a = 0; a + 1 < input->rank; a++) {
        int64_t dim = input->dims[a] > 0 ? input->dims[a] : a == 0 ? 1 : USUAL_LENGTH;
        rows = dim < MANY_ROWS / rows ? rows * dim : MANY_ROWS;
    }
    return rows;
}

/* A product of a few rows only streams its weights, which the CPU provider does as fast, and with
 * no second copy of them unless they are float16. A larger one is priced as a conv is, but starts a
 * subgraph only in a model that has convolutions: in a text model, it would break up the attention
 * that the runtime fuses. */
static void judge(pk_ort_reader *reader, pk_conv *conv, const pk_ort_tensor *weights) {
    enum { FEW_ROWS = 8 };
    int64_t rows = count_rows(&reader->node->inputs[0]->form);
    if (rows < FEW_ROWS && !weights->form.is_half &&
        pk_ort_tensor_bytes(weights) > pk_cpu()->l2_bytes)
        reader->unit.worth = PK_ORT_ON_REQUEST;
    if (rows < FEW_ROWS || !reader->model->has_convs)
        return;
    reader->unit.gain = pk_ort_product_gain(conv, rows);
    if (reader->unit.gain.inside > 0)
        reader->unit.worth = PK_ORT_ALONE;
}

/* `bias` has no data if there is none. */
static pk_conv *pack(pk_ort_reader *reader, const pk_ort_tensor *weights, bool transposed,
                     const pk_ort_tensor *bias, float gain) {
    const int64_t *dims = weights->form.dims;
    int64_t columns = dims[!transposed];
    pk_conv_desc desc = {weights->data, pk_shape_new(3, (int64_t[]){columns, dims[transposed], 1})};
    desc.weight_shape.strides[0] = transposed ? dims[1] : 1;
    desc.weight_shape.strides[1] = transposed ? 1 : dims[1];
    float *values = bias->data ? calloc((size_t)columns, sizeof *values) : NULL;
    pk_ort_require(reader, values || !bias->data, "out of memory");
    for (int64_t i = 0; values && i < columns; i++)
        values[i] = gain * ((const float *)bias->data)[i % bias->count];
    desc.bias = values;
    pk_conv *conv = pk_ort_pack(reader, &desc);
    free(values);
    return conv;
}

/* Adds input * weights + gain * bias. `bias` may be NULL. */
static pk_node add_product(pk_ort_reader *reader, const pk_ort_tensor *weights, bool transposed,
                           const pk_ort_value *bias, float gain) {
    pk_ort_tensor given = bias ? pk_ort_constant_of(reader, bias) : (pk_ort_tensor){0};
    pk_node input = pk_ort_operand(reader, reader->node->inputs[0]);
    pk_ort_product product = {weights->data, given.data, transposed, gain};
    bool shares = reader->store && !weights->copy && !given.copy;
    product.conv = shares ? pk_ort_find_product(reader->store, &product) : NULL;
    if (!product.conv) {
        product.conv = pack(reader, weights, transposed, &given, gain);
        if (product.conv && shares)
            pk_ort_keep_product(reader->store, &product);
    }
    if (product.conv && !reader->options)
        judge(reader, product.conv, weights);
    return pk_ort_apply(reader, input, (pk_ort_step){{PK_OP_LINEAR, .conv = product.conv}});
}

static pk_ort_tensor read_matrix(pk_ort_reader *reader) {
    pk_ort_require_float(reader);
    pk_ort_tensor weights = pk_ort_constant_of(reader, pk_ort_input(reader->node, 1));
    pk_ort_require(reader, weights.form.rank == 2 && weights.count > 0,
                   "its weights are not a matrix");
    return weights;
}

static void read_matmul(pk_ort_reader *reader) {
    pk_ort_tensor weights = read_matrix(reader);
    if (reader->declined)
        return;
    const pk_ort_node *last = reader->node;
    const pk_ort_node *sum = pk_ort_only_user(last->outputs[0], "Add");
    const pk_ort_value *bias = sum ? pk_ort_input(sum, sum->inputs[0] == last->outputs[0]) : NULL;
    if (is_bias(bias, weights.form.dims[1], 1))
        pk_ort_absorb(reader, last = sum);
    else
        bias = NULL;
    pk_ort_give(reader, last->outputs[0], add_product(reader, &weights, false, bias, 1));
}

static const char *is_a_matrix(const pk_node_desc *desc, const pk_shape *input) {
    (void)desc;
    return input->rank == 2 ? NULL : "its input is not a matrix";
}

static void read_gemm(pk_ort_reader *reader) {
    const pk_ort_node *node = reader->node;
    pk_ort_tensor weights = read_matrix(reader);
    bool transposed = pk_ort_int(node, "transB", 0) != 0;
    float beta = pk_ort_float(node, "beta", 1);
    const pk_ort_value *bias = beta != 0 ? pk_ort_input(node, 2) : NULL;
    pk_ort_require(reader, pk_ort_float(node, "alpha", 1) == 1, "it scales its product");
    if (!pk_ort_require(reader, !bias || is_bias(bias, weights.form.dims[!transposed], 2),
                        "its third input is not a constant row"))
        return;
    pk_node product = add_product(reader, &weights, transposed, bias, beta);
    if (!reader->declined)
        reader->recipe.steps[product].guard = is_a_matrix;
    pk_ort_give(reader, node->outputs[0], product);
}

const pk_ort_operator pk_ort_product_operators[] = {
    {"MatMul", 1, PK_ORT_AFTER, read_matmul},
    {"Gemm", 7, PK_ORT_AFTER, read_gemm, "alpha beta transB", "transA"},
    {0}};
