# Reads the AArch64 disassembly of the register-tile kernel. An inner loop is a backward branch
# over multiply-adds, with no other branch between. None may store anything or touch the stack.
/^[0-9a-f]+ <.*>:$/ {
    name = substr($2, 2, length($2) - 3)
    delete line_at
    count = 0
    last_branch = 0
}

$1 ~ /^[0-9a-f]+:$/ {
    line_at[substr($1, 1, length($1) - 1)] = ++count
    lines[count] = $0
    if ($2 !~ /^(b|b\..*|bl|blr|br|cbn?z|tbn?z|ret)$/)
        next
    target = ""
    for (i = 4; i <= NF; i++)
        if ($i ~ /^</)
            target = $(i - 1)
    if ((target in line_at) && line_at[target] > last_branch)
        check_loop(line_at[target], count)
    last_branch = count
}

function check_loop(first, last,    i, fmas, spills) {
    for (i = first; i <= last; i++) {
        fmas += lines[i] ~ /\tfmla\t/
        spills += lines[i] ~ /\[(sp|x29)|\tst[a-z0-9]*\t/
    }
    if (fmas == 0)
        return
    loops++
    if (spills)
        printf "%s spills: %d stack accesses beside %d multiply-adds\n", name, spills, fmas
    spilling += spills > 0
    if (fmas > most)
        largest = name ": " (most = fmas) " multiply-adds in " (last - first + 1) " instructions"
}

END {
    printf "%d inner loops, of which %d spill; the largest is %s\n", loops, spilling, largest
    exit (spilling > 0 || most < 16)
}
