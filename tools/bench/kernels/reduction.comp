#version 460
#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_shader_subgroup_arithmetic : require

layout(local_size_x = 64) in;
layout(binding = 0) restrict readonly buffer X { vec4 x[]; };
layout(binding = 1) restrict writeonly buffer Out { float result[]; };
layout(push_constant) uniform Scalars { uint n; };

shared float partial[16];

// n is a multiple of 4.
void main() {
    vec4 sums = vec4(0);
    [[unroll]] for (uint k = 0; k < 4; k++) {
        uint i = gl_WorkGroupID.x * 256 + k * 64 + gl_LocalInvocationID.x;
        if (4 * i < n) sums += x[i];
    }
    float sum = subgroupAdd(sums.x + sums.y + sums.z + sums.w);
    if (subgroupElect()) partial[gl_SubgroupID] = sum;
    barrier();
    if (gl_LocalInvocationID.x == 0) {
        for (uint k = 1; k < gl_NumSubgroups; k++) sum += partial[k];
        result[gl_WorkGroupID.x] = sum;
    }
}
