#version 460
#extension GL_KHR_shader_subgroup_arithmetic : require

layout(local_size_x = 64) in;
layout(binding = 0) restrict readonly buffer X { vec4 x[]; };
layout(binding = 1) restrict writeonly buffer Out { vec4 result[]; };

shared float totals[16];

void main() {
    vec4 v = x[gl_GlobalInvocationID.x];
    v.y += v.x, v.z += v.y, v.w += v.z;
    float before = subgroupExclusiveAdd(v.w);
    if (gl_SubgroupInvocationID == gl_SubgroupSize - 1) totals[gl_SubgroupID] = before + v.w;
    barrier();
    for (uint k = 0; k < gl_SubgroupID; k++) before += totals[k];
    result[gl_GlobalInvocationID.x] = v + before;
}
