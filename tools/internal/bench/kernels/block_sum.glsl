// The sum of a term from each invocation. Each call in a shader has its own turn, 0 or 1, and so needs only one barrier.

shared float partial[2][64];

float block_sum(float term, uint turn) {
    float sum = subgroup_sum(term);
    if (gl_SubgroupInvocationID == 0) partial[turn][gl_SubgroupID] = sum;
    barrier();
#if WARPS
    sum = partial[turn][0];
    [[unroll]] for (uint k = 1; k < SUBGROUPS; k++) sum += partial[turn][k];
    return sum;
#else
    sum = 0;
    for (uint k = gl_SubgroupInvocationID; k < gl_NumSubgroups; k += LANES) sum += partial[turn][k];
    return subgroup_sum(sum);
#endif
}
