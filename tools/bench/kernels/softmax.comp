#version 460
#extension GL_KHR_shader_subgroup_arithmetic : require

layout(local_size_x = 64) in;
layout(binding = 0) restrict readonly buffer X { vec4 x[]; };
layout(binding = 1) restrict writeonly buffer Out { vec4 result[]; };
layout(push_constant) uniform Scalars { uint n; };

// A subgroup takes a row.
void main() {
    for (uint row = gl_SubgroupID; row < 4; row += gl_NumSubgroups) {
        uint first = (gl_WorkGroupID.x * 4 + row) * n / 4 + gl_SubgroupInvocationID;
        vec4 tops = vec4(-1e30), sums = vec4(0);
        for (uint k = 0; k < n / 4; k += gl_SubgroupSize) tops = max(tops, x[first + k]);
        float top = subgroupMax(max(max(tops.x, tops.y), max(tops.z, tops.w)));
        for (uint k = 0; k < n / 4; k += gl_SubgroupSize) sums += exp(x[first + k] - top);
        float scale = n / subgroupAdd(sums.x + sums.y + sums.z + sums.w);
        for (uint k = 0; k < n / 4; k += gl_SubgroupSize) result[first + k] = exp(x[first + k] - top) * scale;
    }
}
