#version 460
#extension GL_KHR_shader_subgroup_arithmetic : require

layout(local_size_x = 256) in;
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
    vec4 v = x[gl_GlobalInvocationID.x];
    v -= block_sum(v.x + v.y + v.z + v.w, 0) / 1024;
    float scale = inversesqrt(block_sum(dot(v, v), 1) / 1024 + 1e-5);
    result[gl_GlobalInvocationID.x] = v * scale * weights[gl_LocalInvocationID.x];
}
