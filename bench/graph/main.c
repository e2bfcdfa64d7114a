#include <stdio.h>
#include <string.h>

#include "graph/blocks.h"
#include "support.h"

enum { LARGEST_IMAGE = 4096 };

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "growth") == 0) {
        time_growth();
        return 0;
    }
    int64_t threads = 1;
    int64_t size = 224;
    bool blocks = argc >= 2 && argc <= 4 && strcmp(argv[1], "blocks") == 0 &&
                  (argc < 3 || (parse_number(argv[2], 1, &threads) && threads <= PK_MAX_THREADS)) &&
                  (argc < 4 || (parse_number(argv[3], 32, &size) && size <= LARGEST_IMAGE));
    if (!blocks && (argc != 2 || strcmp(argv[1], "layouts") != 0)) {
        (void)fprintf(
            stderr,
            "usage: %s blocks [THREADS [IMAGE_SIZE]]   MobileNetV2 against oneDNN\n"
            "       %s layouts                         NCHW and NHWC against memcpy\n"
            "       %s growth                          compiling, at two sizes\n"
            "The image's size is 32 to %d. PATCHKERN_ISA=avx2 holds both sides to AVX2.\n",
            argv[0], argv[0], argv[0], LARGEST_IMAGE);
        return 2;
    }
    if (blocks ? time_blocks(size, (int)threads) : time_layouts())
        return 0;
    (void)fprintf(stderr, "%s\n", last_failure());
    return 1;
}
