//! A `wgmma` that is issued twice: once to write its sums, and once to add to them.

use ptxvk_reference::forms::Random;

use super::factors::*;
use super::{A_START, B_START, Generated, RESULTS, THREADS, TILE_BYTES, registers};

pub const WAIT: &str = "wgmma.wait_group.sync.aligned 0;";
const ROWS: usize = 64;
/// Those of A, B and the sums.
const TYPES: [[Element; 3]; 7] = [
    [F16, F16, F32],
    [F16, F16, F16],
    [BF16, BF16, F32],
    [TF32, TF32, F32],
    [E4M3, E5M2, F32],
    [E5M2, E4M3, F16],
    [S8, U8, S32],
];

pub fn generate(seed: u64) -> Generated {
    let random = &mut Random(seed);
    let [a_type, b_type, sum] = TYPES[seed as usize % TYPES.len()];
    let columns = 8 * (1 + random.index(4));
    let depth = 256 / a_type.bits;
    let a = Factor::any(random, a_type, ROWS, depth);
    let b = Factor::any(random, b_type, columns, depth);
    let a_in_registers = random.below(3) == 0;
    let has_transposes = a_type.bits == 16;
    let a_layout = Layout::any(random, A_START, has_transposes);
    let b_layout = Layout::any(random, B_START, has_transposes);
    let sign = if sum.is_integer() || random.below(2) == 0 { 1 } else { -1 };

    let mut tile = vec![0; TILE_BYTES];
    b_layout.write(&mut tile, &b, 0..columns);
    let (setup, operand) = if a_in_registers {
        write_registers(&mut tile, &a);
        let load = "mad.lo.u32 %r0, %t, 16, %origin; ld.shared.v4.b32 {%r1, %r2, %r3, %r4}, [%r0];";
        (load.to_owned(), "{%r1, %r2, %r3, %r4}")
    } else {
        a_layout.write(&mut tile, &a, 0..ROWS);
        (a_layout.describe("%a", depth), "%a")
    };

    let mut immediates = if sum.is_integer() { String::new() } else { format!(", 1, {sign}") };
    for layout in [a_layout, b_layout].iter().skip(a_in_registers.into()).filter(|_| has_transposes) {
        immediates += &format!(", {}", u8::from(layout.is_transposed));
    }
    let opcode = format!(
        "wgmma.mma_async.sync.aligned.m64n{columns}k{depth}.{}.{}.{}",
        sum.name, a_type.name, b_type.name
    );
    let sums = registers(columns / 2 * sum.bits / 32);
    let body = format!(
        "{setup} {} mov.b32 %v0, -1; setp.eq.u32 %p0, %ctaid.x, 9; setp.ne.u32 %p1, %ctaid.x, 9; wgmma.fence.sync.aligned;
        {opcode} {sums}, {operand}, %b, %p0{immediates}; {opcode} {sums}, {operand}, %b, %p1{immediates};
        wgmma.commit_group.sync.aligned; {WAIT}",
        b_layout.describe("%b", depth)
    );

    let mut expected = vec![0; THREADS * RESULTS];
    for (t, i) in (0..THREADS).flat_map(|t| (0..columns / 2).map(move |i| (t, i))) {
        let row = t / 32 * 16 + t % 32 / 4 + 4 * (i & 2);
        let column = i / 4 * 8 + t % 4 * 2 + i % 2;
        let bits = sum.encode(f64::from(2 * sign) * dot(&a.lines[row], &b.lines[column]));
        expected[t * RESULTS + i * sum.bits / 32] |= bits << (i * sum.bits % 32);
    }
    let name = format!("seed {seed}, {opcode} {operand}{immediates}, {a_layout:?}, {b_layout:?}");
    Generated { name, body, tiles: vec![tile], expected: vec![expected] }
}

/// Four words for each thread: a quad holds each half of two rows.
fn write_registers(tile: &mut [u8], a: &Factor) {
    for (index, word) in tile.chunks_mut(4).take(4 * THREADS).enumerate() {
        let (t, register) = (index / 4, index % 4);
        let row = t / 32 * 16 + t % 32 / 4 + register % 2 * 8;
        word.copy_from_slice(&a.bytes_of(row)[register / 2 * 16 + t % 4 * 4..][..4]);
    }
}
