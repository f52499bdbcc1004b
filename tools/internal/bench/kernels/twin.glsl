// What every twin includes. src/twins.rs defines these for each variant:
//
//   EACH        an invocation does the work of this many threads: 1 or 4
//   BY_ADDRESS  buffers are device addresses among the push constants, and not descriptors
//   WARPS       subgroups are full, and have 32 invocations
//   SHUFFLES    a subgroup sums by shuffles, and not by its own arithmetic
//   NATIVE      the device has the feature that the twin's workload names

#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_shader_subgroup_arithmetic : require

// A twin declares its scalars, or NO_SCALARS, and then its buffers. An element of one is NAME.at[i].
#if BY_ADDRESS
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#define ADDRESSES layout(offset = 16) uint64_t addresses[5];
#define SCALARS(members) layout(push_constant) uniform Arguments { members ADDRESSES }
#define NO_SCALARS layout(push_constant) uniform Arguments { ADDRESSES }
#define BUFFER(index, access, T, name) \
    layout(buffer_reference, std430) restrict access buffer name##_type { T at[]; }; \
    name##_type name = name##_type(addresses[index])
#else
#define SCALARS(members) layout(push_constant) uniform Arguments { members }
#define NO_SCALARS
#define BUFFER(index, access, T, name) layout(binding = index) restrict access buffer name##_type { T at[]; } name
#endif
#define INPUT(index, T, name) BUFFER(index, readonly, T, name)
#define OUTPUT(index, T, name) BUFFER(index, writeonly, T, name)

// A number for each thread whose work the invocation does.
#if EACH == 4
#define floats vec4
float sum_of(vec4 v) { return v.x + v.y + v.z + v.w; }
float max_of(vec4 v) { return max(max(v.x, v.y), max(v.z, v.w)); }
#else
#define floats float
#define sum_of(v) (v)
#define max_of(v) (v)
#endif

// Subgroups take the kernel's warps, and invocations a warp's lanes. With WARPS neither takes a loop.
#if WARPS
#define LANES 32u
#define SUBGROUPS (gl_WorkGroupSize.x / 32u)
#define FOR_OWN_WARPS(warp, warps) uint warp = gl_SubgroupID;
#define FOR_OWN_LANES(lane) uint lane = gl_SubgroupInvocationID;
#else
#define LANES min(gl_SubgroupSize, gl_WorkGroupSize.x)
#define SUBGROUPS gl_NumSubgroups
#define FOR_OWN_WARPS(warp, warps) for (uint warp = gl_SubgroupID; warp < warps; warp += gl_NumSubgroups)
#define FOR_OWN_LANES(lane) for (uint lane = gl_SubgroupInvocationID; lane < 32; lane += LANES)
#endif

// Shuffles can be the shorter way: NVK gives subgroup arithmetic a second path, and lavapipe a loop over the lanes.
#if SHUFFLES
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#define FOR_STEPS(step, lanes) [[unroll]] for (uint step = 1; step < 128; step *= 2) if (step < lanes)

float shuffled_sum(float v, uint lanes) {
    FOR_STEPS(step, lanes) v += subgroupShuffleXor(v, step);
    return v;
}

uint shuffled_sum(uint v, uint lanes) {
    FOR_STEPS(step, lanes) v += subgroupShuffleXor(v, step);
    return v;
}

float shuffled_max(float v, uint lanes) {
    FOR_STEPS(step, lanes) v = max(v, subgroupShuffleXor(v, step));
    return v;
}

float shuffled_scan(float v, uint lanes) {
    FOR_STEPS(step, lanes) v = mix(v, v + subgroupShuffleUp(v, step), gl_SubgroupInvocationID >= step);
    return v;
}

#define subgroup_sum(v) shuffled_sum(v, LANES)
#define subgroup_max(v) shuffled_max(v, LANES)
#define subgroup_scan(v) shuffled_scan(v, LANES)
#else
#define subgroup_sum subgroupAdd
#define subgroup_max subgroupMax
#define subgroup_scan subgroupInclusiveAdd
#endif
