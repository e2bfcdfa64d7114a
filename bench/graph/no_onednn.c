/* For a build without the peer. */
#include "graph/blocks.h"

bool prepare_onednn(const network *net, peer_way way, int threads, job *work, float *output) {
    (void)net, (void)way, (void)threads, (void)work, (void)output;
    return false;
}
