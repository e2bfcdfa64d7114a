#include "engines/variant.h"

#include <string.h>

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
    if (self->threads != 1)
        append(&made, " --threads %d", self->threads);
    return made;
}

text variant_label(const variant *self, const variant *all, int count) {
    bool algorithm = false;
    bool isa = false;
    bool type = false;
    bool threads = false;
    for (const variant *other = all; other < all + count; other++) {
        algorithm = algorithm || strcmp(other->algorithm, self->algorithm) != 0;
        isa = isa || strcmp(other->isa, self->isa) != 0;
        type = type || other->type != self->type;
        threads = threads || other->threads != self->threads;
    }
    text made = variant_layout(self);
    if (type)
        append(&made, " %s", pk_type_name(self->type));
    if (isa)
        append(&made, " %s", self->isa);
    if (threads)
        append(&made, " %dT", self->threads);
    if (self->tile_count)
        append(&made, " tile %s", join_sizes(self->tile_count, self->tile).chars);
    else if (algorithm)
        append(&made, " %s", self->algorithm);
    return made;
}
