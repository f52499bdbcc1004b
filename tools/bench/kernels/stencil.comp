#version 460
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 32, local_size_y = 8 / EACH) in;
layout(binding = 0) restrict readonly buffer U { float u[]; };
layout(binding = 1) restrict writeonly buffer Out { float result[]; };
layout(push_constant) uniform Scalars { uint n; float rate; };

void main() {
    [[unroll]] for (uint e = 0; e < EACH; e++) {
        uvec2 at = uvec2(gl_GlobalInvocationID.x, EACH * gl_GlobalInvocationID.y + e);
        if (all(lessThan(at - 1, uvec2(n - 2)))) {
            uint i = at.y * n + at.x;
            float centre = u[i];
            result[i] = fma(rate, fma(-4, centre, u[i - 1] + u[i + 1] + u[i - n] + u[i + n]), centre);
        }
    }
}
