#version 460
#include "twin.glsl"

layout(local_size_x = 64 / EACH) in;
SCALARS(uint n; float scale;);
INPUT(0, vec4, queries);
INPUT(1, vec4, keys);
INPUT(2, vec4, values);
OUTPUT(3, vec4, result);

shared vec4 key_tile[32 * 8], value_tile[32 * 8];

#define FOR_QUERIES(e) [[unroll]] for (uint e = 0; e < EACH; e++)
#define FOR_QUADS(d) [[unroll]] for (uint d = 0; d < 8; d++)

void main() {
    uint t = gl_LocalInvocationID.x, head = gl_WorkGroupID.y * n * 8, own = head + gl_GlobalInvocationID.x * EACH * 8;
    vec4 query[EACH][8], mixed[EACH][8];
    float top[EACH], sum[EACH];
    FOR_QUERIES(e) {
        top[e] = -1e30, sum[e] = 0;
        FOR_QUADS(d) query[e][d] = queries.at[own + 8 * e + d], mixed[e][d] = vec4(0);
    }
    for (uint start = 0; start < n; start += 32) {
        [[unroll]] for (uint part = 0; part < 256; part += 64 / EACH) {
            key_tile[part + t] = keys.at[head + start * 8 + part + t];
            value_tile[part + t] = values.at[head + start * 8 + part + t];
        }
        barrier();
        [[dont_unroll]] for (uint k = 0; k < 32; k++) {
            float score[EACH], decay[EACH], weight[EACH];
            FOR_QUERIES(e) score[e] = 0;
            FOR_QUADS(d) {
                vec4 key = key_tile[8 * k + d];
                FOR_QUERIES(e) {
                    vec4 q = query[e][d];
                    score[e] = fma(q.w, key.w, fma(q.z, key.z, fma(q.y, key.y, fma(q.x, key.x, score[e]))));
                }
            }
            FOR_QUERIES(e) {
                float scaled = score[e] * scale, higher = max(top[e], scaled);
                decay[e] = exp2(top[e] - higher), weight[e] = exp2(scaled - higher);
                top[e] = higher;
                sum[e] = fma(sum[e], decay[e], weight[e]);
            }
            FOR_QUADS(d) {
                vec4 value = value_tile[8 * k + d];
                FOR_QUERIES(e) mixed[e][d] = fma(vec4(weight[e]), value, mixed[e][d] * decay[e]);
            }
        }
        barrier();
    }
    FOR_QUERIES(e) {
        float inverse = 1 / sum[e];
        FOR_QUADS(d) result.at[own + 8 * e + d] = mixed[e][d] * inverse;
    }
}
