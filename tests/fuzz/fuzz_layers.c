/* Any text is refused with a reason by the command's readers, or gives layers that make sense. */
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/fuzz.h"

#include "layers/benchdnn.h"
#include "layers/draft.h"
#include "layers/table.h"
#include "layers/text_file.h"

const int pk_fuzz_quick_cases = 4000;

/* The last window starts where it still fits, and one more would not. */
static void check_layer(const layer *of) {
    const pk_window *w = &of->window;
    assert_in_range(of->rank, 1, PK_MAX_SPATIAL);
    assert_true(of->batch > 0 && of->count > 0 && of->in_channels > 0 && of->out_channels > 0);
    assert_true(of->in_channels % of->groups == 0 && of->out_channels % of->groups == 0);
    assert_true(is_utf8(of->name) && is_utf8(of->network) && of->class_name[0]);
    for (int a = 0; a < of->rank; a++) {
        int64_t wide = of->transposed ? of->output[a] - of->output_padding[a] : of->input[a];
        int64_t narrow = of->transposed ? of->input[a] : of->output[a];
        int64_t last = (narrow - 1) * w->stride[a] + (w->kernel[a] - 1) * w->dilation[a];
        assert_true(of->output[a] > 0 && w->pad_before[a] >= 0 && w->pad_after[a] >= 0);
        assert_in_range(wide + w->pad_before[a] + w->pad_after[a] - last, 1, w->stride[a]);
    }
    assert_true(layer_flops(of) > 0);
    assert_true(layer_summary(of).chars[0] && layer_flags(of).chars[0]);
}

static void check_layers(bool parsed, layer_list *layers) {
    assert_true(parsed ? layers->count > 0 : last_failure()[0] != '\0');
    for (int i = 0; i < layers->count; i++)
        check_layer(&layers->items[i]);
    free(layers->items);
    *layers = (layer_list){0};
}

static void read_everywhere(const char *bytes, size_t size) {
    layer_list layers = {0};
    check_layers(parse_table(bytes, size, &layers, &(text){0}), &layers);
    char *string = memcpy(allocate(size + 1, 1), bytes, size);
    for (direction stated = UNSTATED; stated <= TRANSPOSED; stated++)
        check_layers(parse_benchdnn(string, stated, &layers, &(text){0}), &layers);
    draft flags = {0};
    (void)set_input_tensor(&flags, string);
    free(string);
}

static int64_t number(pk_random *input) {
    return pk_random_chance(input, 5) ? pk_fuzz_absurd(input) : pk_random_int(input, 1, 4);
}

/* Well-formed text with wild numbers, which changing bytes alone seldom reaches. */
static void read_made_up(pk_random *input) {
    static const char *const keys[] = {"g", "mb", "id", "kd", "iw", "kw", "oh", "sh", "ph", "dh"};
    text descriptor = text_of("%s ic12oc12ih9kh3", pk_random_chance(input, 30) ? "--deconv" : "");
    for (int64_t i = pk_random_int(input, 0, 6); i > 0; i--) {
        const char *key = keys[pk_random_int(input, 0, COUNT_OF(keys) - 1)];
        append(&descriptor, "%s%" PRId64, key, number(input));
    }
    read_everywhere(descriptor.chars, strlen(descriptor.chars));
    text table = text_of("transposed,pad,in_channels,out_channels,input,kernel,stride,dilation\n");
    append(&table, "%d,", pk_random_chance(input, 30));
    append(&table, "%s", pk_random_chance(input, 30) ? "same" : "2");
    for (int i = 0; i < 6; i++)
        append(&table, ",%" PRId64, number(input));
    read_everywhere(table.chars, strlen(table.chars));
}

void pk_fuzz_target(pk_random *input) {
    if (input->size > 0)
        read_everywhere((const char *)input->bytes, input->size);
    read_made_up(input);
    free_kept_strings();
}
