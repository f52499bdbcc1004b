#version 460
#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_shader_subgroup_arithmetic : require

layout(local_size_x = 256 / EACH) in;
layout(binding = 0) restrict readonly buffer X { vec4 x[]; };
layout(binding = 1) restrict readonly buffer Weights { vec4 weights[]; };
layout(binding = 2) restrict writeonly buffer Out { vec4 result[]; };

shared float partial[2][64];

float block_sum(float term, uint turn) {
    float sum = subgroupAdd(term);
    if (subgroupElect()) partial[turn][gl_SubgroupID] = sum;
    barrier();
    sum = 0;
    for (uint k = gl_SubgroupInvocationID; k < gl_NumSubgroups; k += gl_SubgroupSize) sum += partial[turn][k];
    return subgroupAdd(sum);
}

void main() {
    uint first = EACH * gl_GlobalInvocationID.x, t = EACH * gl_LocalInvocationID.x;
    vec4 v[EACH], sums = vec4(0);
    [[unroll]] for (uint e = 0; e < EACH; e++) v[e] = x[first + e], sums += v[e];
    float mean = block_sum(sums.x + sums.y + sums.z + sums.w, 0) / 1024, squares = 0;
    [[unroll]] for (uint e = 0; e < EACH; e++) v[e] -= mean, squares += dot(v[e], v[e]);
    float scale = inversesqrt(block_sum(squares, 1) / 1024 + 1e-5);
    [[unroll]] for (uint e = 0; e < EACH; e++) result[first + e] = v[e] * scale * weights[t + e];
}
