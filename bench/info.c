/* patchkern info */
#include <stdio.h>
#include <stdlib.h>

#include "commands.h"
#include "output/words.h"
#include "patchkern/cpu.h"
#include "timing/machine.h"

bool info_command(const options *given) {
    const char *isa = NULL;
    text peer = {0};
    TRY(succeeded(pk_isa_resolve(NULL, &isa)));
    TRY(start_peer(given->peer, isa, &peer));
    printf("patchkern   %s, built with %s\n", pk_version(), describe_compiler().chars);
    printf("CPU         %s\n", describe_cpu().chars);
    printf("clock       %.2f GHz, measured\n", clock_rate() / 1e9);
    printf("copying     %s\n", describe_bandwidths(1).chars);
    printf("dispatch    %s, %s\n", isa,
           getenv("PATCHKERN_ISA") ? "from PATCHKERN_ISA"
                                   : "the fastest; PATCHKERN_ISA or --isa forces another");
    for (int i = 0; pk_isa_name(i); i++)
        printf("%-11s %s, with a float32 peak of %s GFLOP/s a thread\n", i ? "" : "ISAs",
               pk_isa_name(i), format_giga(peak_flops(pk_isa_name(i), 1)).chars);
    for (operator_kind op = 0; op < OP_COUNT; op++) {
        printf("%-11s %s:", op ? "" : "algorithms", operator_names[op]);
        for (int i = 0; algorithm_name(op, i); i++)
            printf(" %s", algorithm_name(op, i));
        puts("");
    }
    printf("peer        %s\n", peer.chars[0] ? peer.chars : "none");
    return true;
}
