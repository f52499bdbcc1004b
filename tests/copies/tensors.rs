//! Tensor copies under random maps, against a loop over their elements. Each block has a map of its own.

use ptxvk_abi::tensor_map::{Dimension, Element, NAN_FILL, Swizzle, TensorMap};
use ptxvk_reference::forms::Random;
use ptxvk_translator::description::ThreadForm;

use super::{AWAIT, DRAIN, THREADS, module};
use crate::support::both::{FORMS, Trial};

const BLOCKS: u32 = 12;

/// Where a block finds things in its part of the data, after its map.
const COORDINATES: usize = 128;
const BOX_BYTES: usize = 148;
const UNUSED: usize = 152;
const TILE: usize = 256;
const TENSOR: usize = TILE + TILE_BYTES;
const PART_BYTES: usize = TENSOR + TENSOR_BYTES;

const TILE_BYTES: usize = 2048;
const TENSOR_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Direction {
    Load,
    Store,
    /// Of integers.
    Add,
}

#[derive(Clone, Copy, Debug)]
struct Kind {
    direction: Direction,
    rank: usize,
    has_four_rows: bool,
}

impl Kind {
    fn instruction(self) -> String {
        let count = if self.has_four_rows { 5 } else { self.rank };
        let coordinates: Vec<_> = (0..count).map(|index| format!("%r1{index}")).collect();
        let tensor = format!("[%d0, {{{}}}]", coordinates.join(", "));
        let name = format!("async.bulk.tensor.{}d", self.rank);
        let mode = |four_rows| if self.has_four_rows { four_rows } else { "tile" };
        match self.direction {
            Direction::Load => format!(
                "@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [full], %r15;
                @%p0 cp.{name}.shared::cta.global.{}.mbarrier::complete_tx::bytes [tile], {tensor}, [full]; {AWAIT}",
                mode("tile::gather4")
            ),
            Direction::Store => {
                format!("@%p0 cp.{name}.global.shared::cta.{}.bulk_group {tensor}, [tile];", mode("tile::scatter4"))
            }
            Direction::Add => format!("@%p0 cp.reduce.{name}.global.shared::cta.add.bulk_group {tensor}, [tile];"),
        }
    }

    /// Shared memory starts as the data's tile, and ends there. The address is taken out of the map again, since it differs
    /// between devices.
    fn kernel(self) -> String {
        let operands: String = (0..6)
            .map(|index| format!("ld.global.u32 %r1{index}, [%d0+{}];", COORDINATES + 4 * index))
            .collect();
        let set_address = "@%p0 tensormap.replace.tile.global_address.global.b1024.b64 [%d0],";
        let words = "{%r20, %r21, %r22, %r23}";
        module(&format!(
            "mov.u32 %r0, %ctaid.x; mad.wide.u32 %d0, %r0, {PART_BYTES}, %data; add.u64 %own, %d0, {UNUSED}; {operands}
            add.u64 %d1, %d0, {TENSOR}; {set_address} %d1;
            fence.proxy.tensormap::generic.release.gpu; fence.proxy.tensormap::generic.acquire.gpu [%d0], 128;
            mad.wide.u32 %d1, %t, 32, %d0; mov.u32 %r0, tile; mad.lo.u32 %r0, %t, 32, %r0;
            ld.global.v4.b32 {words}, [%d1+{TILE}]; st.shared.v4.b32 [%r0], {words};
            ld.global.v4.b32 {words}, [%d1+{TILE}+16]; st.shared.v4.b32 [%r0+16], {words};
            fence.proxy.async; bar.sync 0;
            {} {DRAIN} {set_address} 0;
            ld.shared.v4.b32 {words}, [%r0]; st.global.v4.b32 [%d1+{TILE}], {words};
            ld.shared.v4.b32 {words}, [%r0+16]; st.global.v4.b32 [%d1+{TILE}+16], {words};
            @!%p0 ret;",
            self.instruction()
        ))
    }
}

struct Copy {
    map: TensorMap,
    column: i64,
    /// The outer coordinates of each row of the box.
    rows: Vec<Vec<i64>>,
    coordinates: Vec<i64>,
}

impl Copy {
    fn random(random: &mut Random, kind: Kind) -> Copy {
        loop {
            let map = random_map(random, kind);
            let last = map.dimensions[kind.rank - 1];
            let tensor_bytes = last.stride * last.size;
            let copy = Copy::placed(random, map, kind);
            if tensor_bytes <= TENSOR_BYTES as u64 && copy.rows.len() * copy.pitch() <= TILE_BYTES {
                return copy;
            }
        }
    }

    fn placed(random: &mut Random, map: TensorMap, kind: Kind) -> Copy {
        let least = if kind.direction == Direction::Load { -1 } else { 0 };
        let column = (least + random.below(3) as i64) * i64::from(16 / map.element.bytes());
        let mut coordinates = vec![column];
        let mut rows = vec![Vec::new()];
        if kind.has_four_rows {
            // A scatter must not write one row twice.
            coordinates.extend([3, 0, 9, 6].map(|row| least + row + random.below(3) as i64));
            rows = coordinates[1..].iter().map(|&row| vec![row]).collect();
        } else {
            for dimension in &map.dimensions[1..] {
                let start = least + random.below(dimension.size.min(3)) as i64;
                coordinates.push(start);
                let taken = (start..start + i64::from(dimension.box_size)).step_by(dimension.step as usize);
                rows = taken.flat_map(|at| rows.iter().map(move |row| [&row[..], &[at]].concat())).collect();
            }
        }
        Copy { map, column, rows, coordinates }
    }

    fn pitch(&self) -> usize {
        self.map.swizzle.span().unwrap_or(self.map.row_bytes()) as usize
    }

    fn write_operands(&self, part: &mut [u8]) {
        part[..COORDINATES].copy_from_slice(&self.map.encode().unwrap());
        for (index, &coordinate) in self.coordinates.iter().enumerate() {
            part[COORDINATES + 4 * index..][..4].copy_from_slice(&(coordinate as i32).to_le_bytes());
        }
        let bytes = self.rows.len() as u32 * self.map.row_bytes();
        part[BOX_BYTES..][..4].copy_from_slice(&bytes.to_le_bytes());
        part[UNUSED..][..4].fill(0);
    }

    /// The offset of an element in the tensor, if it has that.
    fn offset(&self, coordinates: &[i64]) -> Option<usize> {
        let term = |(&coordinate, dimension): (&i64, &Dimension)| {
            let is_inside = (0..dimension.size as i64).contains(&coordinate);
            is_inside.then(|| coordinate as usize * dimension.stride as usize)
        };
        coordinates.iter().zip(&self.map.dimensions).map(term).sum()
    }

    fn apply(&self, direction: Direction, part: &mut [u8]) {
        let size = self.map.element.bytes() as usize;
        let read = |part: &[u8], at: usize| {
            part[at..][..size].iter().rfold(0, |all, &byte| all << 8 | u64::from(byte))
        };
        let fill = if self.map.fills_with_nan { u64::from(NAN_FILL) * 0x1_0000_0001 } else { 0 };
        for (number, row) in self.rows.iter().enumerate() {
            for index in 0..self.map.dimensions[0].box_size as usize {
                let shared = TILE + swizzled(self.map.swizzle, number * self.pitch() + index * size);
                let global =
                    self.offset(&[&[self.column + index as i64], &row[..]].concat()).map(|at| TENSOR + at);
                let (target, value) = match (direction, global) {
                    (Direction::Load, None) => (shared, fill),
                    (Direction::Load, Some(global)) => (shared, loaded(self.map.element, read(part, global))),
                    (Direction::Store, Some(global)) => (global, read(part, shared)),
                    (Direction::Add, Some(global)) => {
                        (global, read(part, global).wrapping_add(read(part, shared)))
                    }
                    (Direction::Store | Direction::Add, None) => continue,
                };
                part[target..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
            }
        }
    }
}

fn random_map(random: &mut Random, kind: Kind) -> TensorMap {
    let elements: &[_] = match kind.direction {
        Direction::Load | Direction::Store => &Element::ALL[..Element::U4 as usize],
        Direction::Add => &[Element::U32, Element::S32, Element::U64],
    };
    let element = elements[random.index(elements.len())];
    let (swizzle, _) = Swizzle::ALL[random.index(Swizzle::ALL.len())];
    let bytes = u64::from(element.bytes());
    let chunks = 1 + random.below(swizzle.span().map_or(12, |span| span / 16).into());
    let width = 1 + random.below((16 * chunks + 40) / bytes);
    let mut dimensions =
        vec![Dimension { size: width, stride: bytes, box_size: (16 * chunks / bytes) as u32, step: 1 }];
    let longest = if kind.rank == 2 { 40 } else { 4 };
    for index in 1..kind.rank {
        let inner = dimensions[index - 1];
        dimensions.push(Dimension {
            size: 1 + random.below(longest),
            stride: (inner.size * inner.stride).next_multiple_of(16) + 16 * random.below(2),
            box_size: if kind.has_four_rows { 1 } else { 1 + random.below(longest) as u32 },
            step: if kind.has_four_rows { 1 } else { [1, 1, 2, 3][random.index(4)] },
        });
    }
    TensorMap {
        address: 0,
        element,
        dimensions,
        swizzle,
        fills_with_nan: element.is_float() && random.below(2) == 0,
    }
}

fn swizzled(swizzle: Swizzle, address: usize) -> usize {
    let line = address >> 7;
    address
        ^ match swizzle {
            Swizzle::None => 0,
            Swizzle::Span32 => (line & 1) << 4,
            Swizzle::Span64 => (line & 3) << 4,
            Swizzle::Span128 => (line & 7) << 4,
            Swizzle::Span128Pieces32 => (line & 3) << 5,
            Swizzle::Span128Pieces64 => (line & 1) << 6,
        }
}

fn loaded(element: Element, bits: u64) -> u64 {
    let is_rounded =
        matches!(element, Element::Tf32 | Element::Tf32Ftz) && f32::from_bits(bits as u32).is_finite();
    if is_rounded { (bits as f64 / 8192.0).round_ties_even() as u64 * 8192 } else { bits }
}

fn check(seed: u64, kind: Kind, form: ThreadForm) {
    let mut random = Random(seed);
    let mut before: Vec<_> = (0..BLOCKS as usize * PART_BYTES).map(|_| random.below(256) as u8).collect();
    let copies: Vec<_> = (0..BLOCKS).map(|_| Copy::random(&mut random, kind)).collect();
    copies.iter().zip(before.chunks_mut(PART_BYTES)).for_each(|(copy, part)| copy.write_operands(part));

    let mut trial = Trial::new(&[&kind.kernel()], THREADS, bytemuck::pod_collect_to_vec(&before));
    trial.shape.grid = [BLOCKS, 1, 1];
    let (words, _) = trial.agreed(&[form], &format!("{kind:?}")).unwrap();
    let after: &[u8] = bytemuck::cast_slice(&words);
    for ((copy, expected), found) in
        copies.iter().zip(before.chunks_mut(PART_BYTES)).zip(after.chunks(PART_BYTES))
    {
        copy.apply(kind.direction, expected);
        assert!(found == expected, "{kind:?} at {:?} under {:?}", copy.coordinates, copy.map);
    }
}

/// The thread forms take turns.
fn check_ranks(direction: Direction, ranks: &[usize]) {
    for &rank in ranks {
        let seed = 8 * direction as usize + rank;
        check(seed as u64, Kind { direction, rank, has_four_rows: false }, FORMS[seed % FORMS.len()]);
    }
}

#[test]
fn loads_fill_what_lies_outside() {
    check_ranks(Direction::Load, &[1, 2, 3, 4, 5]);
}

#[test]
fn stores_leave_out_what_lies_outside() {
    check_ranks(Direction::Store, &[1, 2, 5]);
}

#[test]
fn reductions_go_by_the_type_in_the_map() {
    check_ranks(Direction::Add, &[2, 3]);
}

/// A map of 160 elements by 2 rows, whose box of 128 by 2 starts at element 128. So each row has two groups of 16 to copy.
fn narrow_trial(element: Element, direction: Direction) -> (Trial, Vec<u8>) {
    let dimensions = vec![
        Dimension { size: 160, stride: 0, box_size: 128, step: 1 },
        Dimension { size: 2, stride: 128, box_size: 2, step: 1 },
    ];
    let map = TensorMap { address: 0, element, dimensions, swizzle: Swizzle::None, fills_with_nan: false };
    let mut random = Random(element as u64);
    let mut part: Vec<_> = (0..PART_BYTES).map(|_| random.below(256) as u8).collect();
    let copy = Copy { map, column: 128, rows: Vec::new(), coordinates: vec![128, 0] };
    copy.write_operands(&mut part);
    part[BOX_BYTES..][..4].copy_from_slice(&(2 * 128 * element.bits() / 8).to_le_bytes());
    let kernel = Kind { direction, rank: 2, has_four_rows: false }.kernel();
    (Trial::new(&[&kernel], THREADS, bytemuck::pod_collect_to_vec(&part)), part)
}

#[test]
fn narrow_elements_stay_packed_or_are_padded_to_chunks() {
    for (element, direction, group_bytes, shared_group_bytes) in [
        (Element::U4, Direction::Load, 8, 8),
        (Element::U4, Direction::Store, 8, 8),
        (Element::PaddedU4, Direction::Load, 8, 16),
        (Element::PaddedU6, Direction::Load, 12, 16),
    ] {
        let (trial, mut expected) = narrow_trial(element, direction);
        let pitch = 8 * shared_group_bytes;
        if direction == Direction::Load {
            expected[TILE..][..2 * pitch].fill(0);
        }
        for (row, group) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let shared = TILE + row * pitch + group * shared_group_bytes;
            let global = TENSOR + row * 128 + (8 + group) * group_bytes;
            if direction == Direction::Load {
                expected.copy_within(global..global + group_bytes, shared);
            } else {
                expected.copy_within(shared..shared + group_bytes, global);
            }
        }
        let (words, _) = trial.agreed(&[ThreadForm::Direct], &format!("{element:?}")).unwrap();
        assert!(bytemuck::cast_slice::<_, u8>(&words) == expected, "{direction:?} of {element:?}");
    }
}

#[test]
fn padded_elements_cannot_be_stored() {
    let (trial, _) = narrow_trial(Element::PaddedU4, Direction::Store);
    assert!(trial.interpret().unwrap_err().contains("can only be loaded"));
    assert!(trial.run(ThreadForm::Direct).unwrap_err().contains("a bulk copy"));
}

#[test]
fn four_rows_are_gathered_and_scattered() {
    for direction in [Direction::Load, Direction::Store] {
        check(direction as u64, Kind { direction, rank: 2, has_four_rows: true }, ThreadForm::Direct);
    }
}
