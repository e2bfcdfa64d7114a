#include "shared.h"

#include <stdlib.h>

#include "src/conv/conv.h"

pk_conv *pk_ort_find_product(const pk_ort_product *list, const pk_ort_product *wanted) {
    for (; list; list = list->next)
        if (list->weights == wanted->weights && list->bias == wanted->bias &&
            list->transposed == wanted->transposed && list->gain == wanted->gain) {
            pk_conv_retain(list->conv);
            return list->conv;
        }
    return NULL;
}

void pk_ort_keep_product(pk_ort_product **list, const pk_ort_product *product) {
    pk_ort_product *kept = malloc(sizeof *kept);
    if (!kept)
        return;
    *kept = *product;
    kept->next = *list;
    pk_conv_retain(kept->conv);
    *list = kept;
}

void pk_ort_forget_products(pk_ort_product **list) {
    while (*list) {
        pk_ort_product *kept = *list;
        *list = kept->next;
        pk_conv_destroy(kept->conv);
        free(kept);
    }
}
