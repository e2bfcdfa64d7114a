#include "engines/variant.h"

#include <string.h>

const char *const spread_names[WEIGHT_SPREADS] = {"full", "7bit", "bell"};

text variant_layout(const variant *self) {
    if (self->input == self->output)
        return text_of("%s", layout_names[self->input]);
    return text_of("%s:%s", layout_names[self->input], layout_names[self->output]);
}

text variant_flags(const variant *self) {
    text made = text_of("--layout %s --isa %s", variant_layout(self).chars, self->isa);
    if (strcmp(self->algorithm, "auto") != 0)
        append(&made, " --algorithm %s", self->algorithm);
    if (self->tile_count)
        append(&made, " --tile %s", join_sizes(self->tile_count, self->tile).chars);
    if (self->type != PK_FLOAT32)
        append(&made, " --type %s", pk_type_name(self->type));
    if (self->zero_point)
        append(&made, " --zero-point %d", self->zero_point);
    if (self->weights)
        append(&made, " --weights %s", spread_names[self->weights]);
    if (self->zeros > 0)
        append(&made, " --zeros %g", self->zeros);
    if (self->threads != 1)
        append(&made, " --threads %d", self->threads);
    return made;
}

variant_differences compare_variants(const variant *all, int count) {
    variant_differences differ = {0};
    for (const variant *other = all; other < all + count; other++) {
        differ.algorithm |= strcmp(other->algorithm, all->algorithm) != 0;
        differ.isa |= strcmp(other->isa, all->isa) != 0;
        differ.type |= other->type != all->type;
        differ.threads |= other->threads != all->threads;
    }
    return differ;
}

text variant_label(const variant *self, variant_differences differ) {
    text made = variant_layout(self);
    if (differ.type)
        append(&made, " %s", pk_type_name(self->type));
    if (differ.isa)
        append(&made, " %s", self->isa);
    if (differ.threads)
        append(&made, " %dT", self->threads);
    if (differ.algorithm)
        append(&made, " %s", self->algorithm);
    if (self->tile_count)
        append(&made, " tile %s", join_sizes(self->tile_count, self->tile).chars);
    return made;
}
