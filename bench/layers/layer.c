#include "layers/layer.h"

#include "patchkern/shape.h"

const char *const operator_names[OP_COUNT] = {"conv", "maxpool", "avgpool", "fir"};

void add_layer(layer_list *list, const layer *added) {
    list->items = grow(list->items, list->count, sizeof *added);
    list->items[list->count] = *added;
    list->items[list->count].row = list->count + 1;
    list->count++;
}

double volume(int rank, const int64_t *sizes) {
    double product = 1;
    for (int a = 0; a < rank; a++)
        product *= (double)sizes[a];
    return product;
}

double input_elements(const layer *self) {
    return (double)self->batch * (double)self->in_channels * volume(self->rank, self->input);
}

double output_elements(const layer *self) {
    return (double)self->batch * (double)self->out_channels * volume(self->rank, self->output);
}

double weight_elements(const layer *self) {
    double taps = volume(self->rank, self->window.kernel);
    if (self->op != OP_CONV)
        return self->op == OP_FIR ? taps : 0;
    return taps * (double)self->in_channels * (double)self->out_channels / (double)self->groups;
}

double terms_per_output(const layer *self) {
    return volume(self->rank, self->window.kernel) * (double)self->in_channels /
           (double)self->groups;
}

double layer_flops(const layer *self) {
    if (self->op != OP_CONV)
        return (self->op == OP_FIR ? 2 : 1) * output_elements(self) *
               volume(self->rank, self->window.kernel);
    return 2 * (double)self->batch * weight_elements(self) *
           volume(self->rank, self->transposed ? self->input : self->output);
}

static const char *classify(const layer *self) {
    if (self->op != OP_CONV)
        return operator_names[self->op];
    if (self->transposed)
        return "transposed";
    if (self->groups > 1)
        return self->groups == self->in_channels ? "depthwise" : "grouped";
    if (self->rank != 2)
        return (const char *const[]){"conv1d", NULL, "conv3d", "conv4d"}[self->rank - 1];
    if (volume(2, self->window.kernel) == 1)
        return "pointwise";
    if (self->in_channels <= 4)
        return "stem";
    if (volume(2, self->window.dilation) > 1)
        return "dilated";
    if (volume(2, self->window.stride) > 1)
        return "strided";
    return self->window.kernel[0] == 3 && self->window.kernel[1] == 3 ? "3x3" : "dense";
}

static bool complete_axis(layer *self, int a) {
    const pk_window *w = &self->window;
    if (((double)w->kernel[a] - 1) * (double)w->dilation[a] > (double)PK_MAX_ELEMENTS ||
        (self->transposed &&
         (double)self->input[a] * (double)w->stride[a] > (double)PK_MAX_ELEMENTS))
        return refuse("axis %d spans more than 2^56 elements", a);
    int64_t span = (w->kernel[a] - 1) * w->dilation[a] + 1;
    int64_t pads = w->pad_before[a] + w->pad_after[a];
    if (self->transposed) {
        self->output[a] =
            (self->input[a] - 1) * w->stride[a] + span + self->output_padding[a] - pads;
        return self->output[a] > 0 || refuse("the padding leaves no output on axis %d", a);
    }
    if (self->output_padding[a])
        return refuse("only a transposed convolution takes output padding");
    if (span > self->input[a] + pads)
        return refuse("on axis %d the window spans %" PRId64 ", but the padded input only %" PRId64,
                      a, span, self->input[a] + pads);
    self->output[a] = (self->input[a] + pads - span) / w->stride[a] + 1;
    return true;
}

bool complete_layer(layer *self) {
    if (self->in_channels % self->groups || self->out_channels % self->groups)
        return refuse("%" PRId64 " groups do not divide %" PRId64 " input and %" PRId64
                      " output channels",
                      self->groups, self->in_channels, self->out_channels);
    for (int a = 0; a < self->rank; a++)
        TRY(complete_axis(self, a));
    self->name = self->name ? self->name : "";
    self->network = self->network ? self->network : "";
    self->class_name = self->class_name ? self->class_name : classify(self);
    return true;
}

/* One number when all axes agree; nothing when that is `usual`. */
static void append_axes(text *to, const char *prefix, int rank, const int64_t *sizes,
                        int64_t usual) {
    bool same = true;
    for (int a = 1; a < rank; a++)
        same = same && sizes[a] == sizes[0];
    if (!same || sizes[0] != usual)
        append(to, "%s%s", prefix, join_sizes(same ? 1 : rank, sizes).chars);
}

text layer_summary(const layer *self) {
    text made = {0};
    append_axes(&made, "n", 1, &self->batch, 1);
    append(&made, "%s%" PRId64, made.chars[0] ? " " : "", self->in_channels);
    if (self->op == OP_CONV)
        append(&made, ">%" PRId64, self->out_channels);
    append(&made, " %s", join_sizes(self->rank, self->input).chars);
    append_axes(&made, self->transposed ? " Tk" : " k", self->rank, self->window.kernel, 0);
    append_axes(&made, " s", self->rank, self->window.stride, 1);
    append_axes(&made, " d", self->rank, self->window.dilation, 1);
    if (self->op == OP_CONV)
        append_axes(&made, " g", 1, &self->groups, 1);
    return made;
}

text layer_flags(const layer *self) {
    const pk_window *w = &self->window;
    text made = {0};
    if (self->op != OP_CONV)
        append(&made, "--op %s ", operator_names[self->op]);
    append(&made, "--input %" PRId64 "x%" PRId64 "x%s", self->batch, self->in_channels,
           join_sizes(self->rank, self->input).chars);
    if (self->op == OP_CONV) {
        append(&made, " --out-channels %" PRId64, self->out_channels);
        append_axes(&made, " --groups ", 1, &self->groups, 1);
    }
    append_axes(&made, " --kernel ", self->rank, w->kernel, 0);
    append_axes(&made, " --stride ", self->rank, w->stride, self->op == OP_CONV);
    if (self->op == OP_FIR)
        return made;
    append_axes(&made, " --dilation ", self->rank, w->dilation, 1);
    append_axes(&made, " --pad-before ", self->rank, w->pad_before, 0);
    append_axes(&made, " --pad-after ", self->rank, w->pad_after, 0);
    append(&made, "%s", self->transposed ? " --transposed" : "");
    append_axes(&made, " --output-padding ", self->rank, self->output_padding, 0);
    return made;
}
