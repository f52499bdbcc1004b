#version 460
#include "twin.glsl"

layout(local_size_x = 256 / EACH) in;
SCALARS(uint seed;);
OUTPUT(0, float, result);

uint score(uint counter) {
    uint left = counter, right = 0;
    [[unroll]] for (uint turn = 0; turn < 10; turn++) {
        uint high, low;
        umulExtended(left, 0xd256d193u, high, low);
        left = high ^ right ^ (seed + turn * 0x9e3779b9u);
        right = low;
    }
    return bitfieldExtract(left, 5, 11) + bitfieldExtract(left, 20, 6) * bitCount(right) + (31 - findMSB(right | 1));
}

void main() {
    FOR_OWN_WARPS(warp, 8) {
        uint own = gl_WorkGroupID.x * 8 + warp, total = 0;
        FOR_OWN_LANES(lane) total += score(32 * own + lane);
        total = subgroup_sum(total);
        if (gl_SubgroupInvocationID == 0) result.at[own] = total;
    }
}
