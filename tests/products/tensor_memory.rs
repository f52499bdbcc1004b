//! A `tcgen05.mma` that is issued twice, by one block or by a pair; and what else is done with tensor memory.

use ptxvk_reference::forms::Random;
use ptxvk_translator::description::ThreadForm;

use super::factors::*;
use super::{A_START, B_START, Generated, RESULTS, THREADS, TILE_BYTES, registers};
use crate::support::both::FORMS;

pub const WAIT: &str = "{ again: mbarrier.try_wait.parity.shared.b64 %p0, [gate], 0; @!%p0 bra again; }";
pub const WAIT_FOR_STORES: &str = "tcgen05.wait::st.sync.aligned;";
const SYNC: &str = "barrier.cluster.arrive; barrier.cluster.wait;";
/// What the cells hold before the product.
const MARK: u32 = 0x3c00;
/// Where the scale factors of A and of B are in the tile, and in tensor memory. A may be there too.
const SCALES_STARTS: [usize; 2] = [20 << 10, 21 << 10];
const SCALES_COLUMNS: [usize; 2] = [32, 36];
const A_COLUMN: usize = 40;

struct Kind {
    modifiers: &'static str,
    /// Each with its code in an instruction descriptor.
    factors: &'static [(Element, u32)],
    sums: &'static [(Element, u32)],
    depth: usize,
    /// The scale factors of a line.
    scales: usize,
}

const NARROW: &[(Element, u32)] = &[(E4M3, 0), (E5M2, 1), (E2M3, 3), (E3M2, 4), (E2M1, 5)];
const SCALED: Kind = Kind { modifiers: "", factors: &[(E2M1, 1)], sums: &[(F32, 0)], depth: 64, scales: 2 };
const KINDS: [Kind; 7] = [
    Kind {
        modifiers: "f16",
        factors: &[(F16, 0), (BF16, 1)],
        sums: &[(F32, 1), (F16, 0)],
        depth: 16,
        scales: 0,
    },
    Kind { modifiers: "tf32", factors: &[(TF32, 2)], sums: &[(F32, 1)], depth: 8, scales: 0 },
    Kind { modifiers: "i8", factors: &[(U8, 0), (S8, 1)], sums: &[(S32, 2)], depth: 32, scales: 0 },
    Kind { modifiers: "f8f6f4", factors: NARROW, sums: &[(F32, 1), (F16, 0)], depth: 32, scales: 0 },
    Kind { modifiers: "mxf8f6f4.block_scale", factors: NARROW, depth: 32, scales: 1, ..SCALED },
    Kind { modifiers: "mxf4.block_scale.block32", ..SCALED },
    Kind { modifiers: "mxf4nvf4.block_scale.scale_vec::4X", scales: 4, ..SCALED },
];

struct Product {
    kind: &'static Kind,
    blocks: usize,
    /// Those of each block.
    rows: usize,
    columns: usize,
    factors: [Factor; 2],
    layouts: [Layout; 2],
    sum: Element,
    a_in_tensor_memory: bool,
    negates: bool,
    /// For each line of A and of B, the exponents of its scale factors.
    scales: [Vec<Vec<i32>>; 2],
    /// The byte of their cells at which those start.
    scale_bytes: [usize; 2],
    disabled_lanes: Vec<u32>,
    descriptor: u32,
}

fn pick<T: Copy>(random: &mut Random, choices: &[T]) -> T {
    choices[random.index(choices.len())]
}

impl Product {
    fn any(random: &mut Random, kind: &'static Kind) -> Product {
        let blocks = 1 + random.index(2);
        let rows = if kind.scales > 0 { 128 } else { pick(random, &[64, 128]) };
        let columns = pick(random, &[16, 32]);
        let a_type = pick(random, kind.factors);
        let b_type = if a_type.0.bits == 16 { a_type } else { pick(random, kind.factors) };
        let (sum, sum_code) = if a_type.0 == BF16 { kind.sums[0] } else { pick(random, kind.sums) };
        // It is copied there as it lies, so it must have no padding.
        let a_in_tensor_memory = rows == 128 && a_type.0.bits * kind.depth == 256 && random.below(3) == 0;
        let may_transpose = |element: Element| [8, 16].contains(&element.bits);
        let layouts = [
            Layout::any(random, A_START, may_transpose(a_type.0) && !a_in_tensor_memory),
            Layout::any(random, B_START, may_transpose(b_type.0) && columns / blocks >= 16),
        ];
        let negates = !sum.is_integer() && random.below(2) == 0;
        let scale_bytes =
            [(); 2].map(|()| if kind.scales > 0 { kind.scales * random.index(4 / kind.scales) } else { 0 });
        let fields = [
            (4, sum_code as usize | scale_bytes[1]),
            (7, a_type.1 as usize),
            (10, b_type.1 as usize),
            (13, negates.into()),
            (15, layouts[0].is_transposed.into()),
            (16, layouts[1].is_transposed.into()),
            (17, columns / 8),
            (23, [1, 2].contains(&kind.scales).into()),
            (24, blocks * rows / 16),
            (29, scale_bytes[0]),
        ];
        let lines = [blocks * rows, columns];
        Product {
            kind,
            blocks,
            rows,
            columns,
            factors: [0, 1]
                .map(|side| Factor::any(random, [a_type.0, b_type.0][side], lines[side], kind.depth)),
            layouts,
            sum,
            a_in_tensor_memory,
            negates,
            scales: lines.map(|count| {
                (0..count).map(|_| (0..kind.scales).map(|_| random.below(4) as i32 - 2).collect()).collect()
            }),
            scale_bytes,
            disabled_lanes: (0..4 * blocks)
                .map(|_| if kind.scales > 0 { 0 } else { 1 << random.below(32) })
                .collect(),
            descriptor: fields.iter().fold(0, |word, &(position, value)| word | (value as u32) << position),
        }
    }

    fn tile(&self, rank: usize) -> Vec<u8> {
        let mut tile = vec![0; TILE_BYTES];
        let own_rows = rank * self.rows..(rank + 1) * self.rows;
        let width = self.columns / self.blocks;
        self.layouts[0].write(&mut tile, &self.factors[0], own_rows.clone());
        self.layouts[1].write(&mut tile, &self.factors[1], rank * width..(rank + 1) * width);
        // A block has the scale factors of its own rows, and of all columns.
        for (side, lines) in [&self.scales[0][own_rows], &self.scales[1]].into_iter().enumerate() {
            for (line, exponents) in lines.iter().enumerate() {
                let first = SCALES_STARTS[side] + line % 32 * 16 + line / 32 * 4 + self.scale_bytes[side];
                for (byte, exponent) in tile[first..].iter_mut().zip(exponents) {
                    *byte = if self.kind.scales == 4 { (7 + exponent) << 3 } else { 127 + exponent } as u8;
                }
            }
        }
        tile
    }

    /// What the one thread runs.
    fn issue(&self) -> String {
        let group = format!("cta_group::{}", self.blocks);
        let mut text = self.layouts[0].describe("%a", self.kind.depth)
            + &self.layouts[1].describe("%b", self.kind.depth);
        let mut a = "%a".to_owned();
        if self.a_in_tensor_memory {
            a = format!("[%cells+{A_COLUMN}]");
            text += &format!("@%first tcgen05.cp.{group}.128x256b {a}, %a; ");
        }
        let mut last = format!("{:?}", self.disabled_lanes).replace('[', "{").replace(']', "}");
        if self.kind.scales > 0 {
            last = SCALES_COLUMNS.map(|column| format!("[%cells+{column}]")).join(", ");
            for (start, column) in SCALES_STARTS.into_iter().zip(SCALES_COLUMNS) {
                // Transposed, lines of eight elements have the offsets of rows that are 16 bytes wide.
                text += &Layout { start, swizzle: 16, is_transposed: true }.describe("%d0", 8);
                text += &format!("@%first tcgen05.cp.{group}.32x128b.warpx4 [%cells+{column}], %d0; ");
            }
        }
        for accumulates in [0, 1] {
            text += &format!(
                "@%first tcgen05.mma.{group}.kind::{} [%cells], {a}, %b, {:#x}, {last}, {accumulates}; ",
                self.kind.modifiers, self.descriptor
            );
        }
        let (multicast, mask) = if self.blocks == 2 { (".multicast::cluster", ", 3") } else { ("", "") };
        text + &format!(
            "@%first tcgen05.commit.{group}.mbarrier::arrive::one.shared::cluster{multicast}.b64 [gate]{mask};"
        )
    }

    fn element(&self, row: usize, column: usize) -> f64 {
        let parts = self.kind.scales.max(1);
        let [a, b] = [&self.factors[0].lines[row], &self.factors[1].lines[column]];
        let length = self.kind.depth / parts;
        let part = |index: usize| {
            let exponent: i32 = [&self.scales[0][row], &self.scales[1][column]]
                .iter()
                .filter_map(|line| line.get(index))
                .sum();
            dot(&a[index * length..][..length], &b[index * length..]) * f64::from(exponent).exp2()
        };
        (0..parts).map(part).sum::<f64>() * if self.negates { -2.0 } else { 2.0 }
    }

    /// Lane by lane.
    fn expected(&self, rank: usize) -> Vec<u32> {
        let mut cells = vec![MARK; THREADS * RESULTS];
        let half = self.columns / 2;
        for (row, column) in (0..self.rows).flat_map(|row| (0..self.columns).map(move |column| (row, column)))
        {
            let (lane, place) = match (self.rows, self.blocks) {
                (64, 1) => (row / 16 * 32 + row % 16, column),
                (64, _) => (row + column / half * 64, column % half),
                _ => (row, column),
            };
            if self.disabled_lanes[4 * rank + lane / 32] >> (lane % 32) & 1 == 0 {
                cells[lane * RESULTS + place] = self.sum.encode(self.element(rank * self.rows + row, column));
            }
        }
        cells
    }
}

/// Runs a body with 64 columns at `%cells`, and with the thread's own quarter of them at `%r4`.
fn with_columns(blocks: usize, body: &str) -> String {
    format!(
        "setp.lt.u32 %p2, %t, 32; @%p2 tcgen05.alloc.cta_group::{blocks}.sync.aligned.shared::cta.b32 [slot], 64;
        bar.sync 0; ld.shared.b32 %cells, [slot]; and.b32 %r4, %t, 96; mad.lo.u32 %r4, %r4, 0x10000, %cells;
        {body}
        {SYNC} @%p2 tcgen05.dealloc.cta_group::{blocks}.sync.aligned.b32 %cells, 64;"
    )
}

fn load_results() -> String {
    format!(
        "tcgen05.ld.sync.aligned.32x32b.x{RESULTS}.b32 {}, [%r4]; tcgen05.wait::ld.sync.aligned;",
        registers(RESULTS)
    )
}

fn mark() -> String {
    let marks = vec!["%r1"; RESULTS].join(", ");
    format!(
        "mov.b32 %r1, {MARK}; tcgen05.st.sync.aligned.32x32b.x{RESULTS}.b32 [%r4], {{{marks}}}; {WAIT_FOR_STORES}"
    )
}

pub fn generate(seed: u64) -> Generated {
    let product = Product::any(&mut Random(seed), &KINDS[seed as usize % KINDS.len()]);
    let issue = product.issue();
    let body = format!(
        "{} {SYNC} setp.eq.and.u32 %first, %ctaid.x, 0, %first; {issue} {WAIT} {}",
        mark(),
        load_results()
    );
    Generated {
        name: format!("seed {seed}, {issue} {:?}", product.layouts),
        body: with_columns(product.blocks, &body),
        tiles: (0..product.blocks).map(|rank| product.tile(rank)).collect(),
        expected: (0..product.blocks).map(|rank| product.expected(rank)).collect(),
    }
}

fn alone(body: &str) -> Generated {
    Generated {
        name: body.to_owned(),
        body: with_columns(1, body),
        tiles: vec![vec![0; TILE_BYTES]],
        expected: Vec::new(),
    }
}

#[test]
fn each_shape_spreads_a_warps_registers_as_the_manual_draws_it() {
    // The lane and the column of the third register of thread 6, and of thread 23.
    for (shape, split, places) in [
        ("32x32b.x4", "", [(6, 2), (23, 2)]),
        ("16x64b.x4", "", [(1, 5), (13, 5)]),
        ("16x128b.x2", "", [(1, 6), (5, 7)]),
        ("16x256b.x1", "", [(9, 4), (13, 6)]),
        ("16x32bx2.x4", "16, ", [(6, 2), (7, 18)]),
    ] {
        let body = format!(
            "{} tcgen05.st.sync.aligned.{shape}.b32 [%r4], {split}{{%r1, %r1, %t, %r1}}; {WAIT_FOR_STORES} {}",
            mark(),
            load_results()
        );
        let (data, _) = alone(&body).trial().agreed(&[ThreadForm::Direct], shape).unwrap();
        let found = places.map(|(lane, column)| data[TILE_BYTES / 4 + (64 + lane) * RESULTS + column]);
        assert_eq!(found, [64 + 6, 64 + 23], "{shape}");
    }
}

#[test]
fn a_packed_register_has_the_low_halves_of_two_cells() {
    let body = format!(
        "or.b32 %r1, %t, 0x12340000; tcgen05.st.sync.aligned.32x32b.x1.unpack::16b.b32 [%r4], {{%r1}}; {WAIT_FOR_STORES}
        tcgen05.ld.sync.aligned.32x32b.x2.b32 {{%v0, %v1}}, [%r4];
        tcgen05.ld.sync.aligned.32x32b.x1.pack::16b.b32 {{%v2}}, [%r4];"
    );
    let (data, _) = alone(&body).trial().agreed(&FORMS, "packed").unwrap();
    assert_eq!(data[TILE_BYTES / 4 + 99 * RESULTS..][..3], [99, 0x1234, 0x1234_0063]);
}

#[test]
fn columns_that_are_freed_are_allocated_again() {
    let allocate = |columns: u32, result: &str| {
        format!(
            "bar.sync 0; @%p2 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [slot], {columns}; bar.sync 0;
            ld.shared.b32 {result}, [slot];"
        )
    };
    let free = |columns: u32, address: &str| {
        format!("@%p2 tcgen05.dealloc.cta_group::1.sync.aligned.b32 {address}, {columns};")
    };
    let steps = [
        allocate(32, "%v0"),
        allocate(128, "%v1"),
        free(32, "%v0"),
        allocate(64, "%v2"),
        allocate(32, "%v3"),
    ];
    let (data, _) = alone(&steps.concat()).trial().agreed(&[ThreadForm::Direct], "first fit").unwrap();
    assert_eq!(data[TILE_BYTES / 4..][..4], [64, 96, 224, 64]);
}

#[test]
fn what_breaks_a_rule_is_a_fault() {
    let allocate = "@%p2 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [slot],";
    let relinquish = "@%p2 tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;";
    let multiply = |group: u32, descriptor: u32| {
        format!(
            "mov.b64 %a, 0; @%first tcgen05.mma.cta_group::{group}.kind::f16 [%cells], %a, %a, {descriptor}, 0;"
        )
    };
    for (body, kind, reason) in [
        (format!("{allocate} 512;"), "tensor memory", "are not free"),
        (format!("{allocate} 48;"), "tensor memory", "not a power of two"),
        (format!("{relinquish} {allocate} 32;"), "tensor memory", "permit"),
        (
            "@%p2 tcgen05.dealloc.cta_group::1.sync.aligned.b32 64, 32;".to_owned(),
            "tensor memory",
            "not allocated",
        ),
        (multiply(1, 0x0202_0010), "a descriptor", "an invalid `m`"),
        (multiply(1, 0x0802_0014), "a descriptor", "a sparse A"),
        (multiply(2, 0x0804_0010), "a descriptor", "an even number of blocks"),
    ] {
        let trial = alone(&format!("bar.sync 0; {body}")).trial();
        let explained = trial.interpret().unwrap_err();
        assert!(explained.contains(reason), "{explained}");
        let fault = trial.run(ThreadForm::Direct).unwrap_err();
        assert!(fault.contains(kind), "{fault}");
    }
}
