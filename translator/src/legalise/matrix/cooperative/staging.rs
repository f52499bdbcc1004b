//! Leads gathers and scatters through control memory, of which each warp has a part.
//!
//! This runs once the thread form is settled, when a warp is a subgroup. A *group* of neighbouring gathers, or of
//! scatters, writes, waits once for the warp, and reads. It also waits before it writes, unless the reads of the group
//! before it are elsewhere: those of earlier groups are behind that one's wait.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::super::layout::major_and_minor;
use super::operands::{ALIGNMENT, matrix_access};
use super::tiles::unit_origin;
use crate::analysis::Cfg;
use crate::ir::{
    Access, Arrangement, Builder, Cooperative, Exit, Function, Input, MatrixType, Memory, Op, Type, Value,
    rewrite,
};
use crate::legalise::Demand;
use crate::ptx::{MatrixElement, Order, Role, WARP_SIZE};
use crate::{Target, Workaround};

/// Left for the control memory of the thread form.
const SPARE_BYTES: u32 = 256;
/// A warp has room for this many of the largest matrix, unless shared memory would have to make way.
const MATRICES_PER_WARP: u32 = 2;

/// Whether control memory, with a matrix for each warp, is sure to stay in workgroup memory, and not to be what
/// pushes the kernel's shared memory out.
pub fn fits(f: &Function, demand: &Demand, target: &Target) -> bool {
    let largest = largest_bytes(f);
    let free = free_bytes(demand, target);
    let control = control_bytes(f, demand, largest);
    let spills_anyway = free.is_none_or(|free| f.control.bytes > free);
    let displaces_shared = largest > 0 && !spills_anyway && Some(control) > free;
    !target.workarounds.contains(&Workaround::LargeLocals)
        && control <= target.shared_bytes
        && !displaces_shared
}

/// The workgroup memory that the kernel's shared memory leaves, unless that is too large for it.
fn free_bytes(demand: &Demand, target: &Target) -> Option<u32> {
    target.shared_bytes.checked_sub(demand.static_bytes)?.checked_sub(demand.dynamic_bytes)
}

fn control_bytes(f: &Function, demand: &Demand, bytes_per_warp: u32) -> u32 {
    f.control.bytes + SPARE_BYTES + bytes_per_warp * demand.threads.div_ceil(WARP_SIZE)
}

fn largest_bytes(f: &Function) -> u32 {
    let order = Cfg::new(f).order;
    f.code_of(&order).filter_map(|value| staged(f, value)).map(MatrixType::bytes).max().unwrap_or(0)
}

/// The type of the matrix, if this is a gather or a scatter.
fn staged(f: &Function, value: Value) -> Option<MatrixType> {
    match f.op(value) {
        Op::Cooperative(Cooperative::Gather(_)) => f.ty(value).as_matrix(),
        Op::Cooperative(Cooperative::Scatter) => f.ty(f.args(value)[0]).as_matrix(),
        _ => None,
    }
}

pub fn stage_matrices(f: &mut Function, demand: &Demand, target: &Target) {
    let largest = largest_bytes(f);
    if largest == 0 {
        return;
    }
    let free = free_bytes(demand, target).unwrap_or(0);
    let preferred = MATRICES_PER_WARP * largest;
    let room = if control_bytes(f, demand, preferred) <= free { preferred } else { largest };
    assert_eq!(f.control.bytes_per_warp, 0, "the forms on subgroups reserve nothing for each warp");
    f.control.bytes = f.control.bytes.next_multiple_of(ALIGNMENT);
    f.control.bytes_per_warp = room;

    // Addresses are computed in a block of their own, outside all loops.
    let mut b = Builder::new(f, f.entry);
    let first = b.start_anew();
    let subgroup = b.input(Input::Subgroup);
    let offset = b.mul(subgroup, u64::from(room));
    let start = b.add(offset, u64::from(b.f.control.bytes));
    b.finish(Exit::jump(first), first);

    let order = Cfg::new(f).order;
    let groups: Vec<_> = order.iter().flat_map(|&block| groups(f, &f.blocks[block].code, room)).collect();
    let mut members = FxHashMap::default();
    for group in &groups {
        for member in &group.members {
            members.insert(member.value, (group, member));
        }
    }
    rewrite(f, |b, value| {
        let &(group, member) = members.get(&value)?;
        if value == group.members[0].value {
            if group.overwrites {
                b.emit(Op::Lockstep, Type::Void, &[]);
            }
            for member in &group.members {
                member.write(b, start);
            }
            b.emit(Op::Lockstep, Type::Void, &[]);
        }
        Some(member.read(b, start))
    });
}

struct Group {
    members: Vec<Member>,
    /// Its part of the warp's memory.
    bytes: Range<u32>,
    /// Whether other lanes may still be reading there.
    overwrites: bool,
}

struct Member {
    value: Value,
    ty: MatrixType,
    /// None for a scatter.
    gathers: Option<Arrangement>,
    offset: u32,
}

impl Group {
    fn is_of_gathers(&self) -> bool {
        self.members[0].gathers.is_some()
    }
}

/// Those of a block's code, each with its part of a warp's `room` bytes.
fn groups(f: &Function, code: &[Value], room: u32) -> Vec<Group> {
    let mut groups = Vec::<Group>::new();
    let mut is_open = false;
    for &value in code {
        let Some(ty) = staged(f, value) else {
            // A scatter's words follow it, and cannot be the operand of another.
            let follows_scatter = groups.last().is_some_and(|group| !group.is_of_gathers());
            is_open &= follows_scatter && matches!(f.op(value), Op::Extract(_));
            continue;
        };
        let gathers =
            if let Op::Cooperative(Cooperative::Gather(how)) = f.op(value) { Some(how) } else { None };
        let joins = |group: &&mut Group| {
            is_open && group.is_of_gathers() == gathers.is_some() && group.bytes.end + ty.bytes() <= room
        };
        let group = match groups.last_mut().filter(joins) {
            Some(group) => group,
            None => groups.push_mut(Group { members: Vec::new(), bytes: 0..0, overwrites: true }),
        };
        group.members.push(Member { value, ty, gathers, offset: group.bytes.end });
        group.bytes.end += ty.bytes();
        is_open = true;
    }
    avoid_overlaps(&mut groups, room);
    groups
}

/// Moves each group before the last one, or after it, if there is room. They all start at zero until then.
fn avoid_overlaps(groups: &mut [Group], room: u32) {
    for index in 1..groups.len() {
        let last = groups[index - 1].bytes.clone();
        let group = &mut groups[index];
        let size = group.bytes.end;
        let fits_before = size <= last.start;
        let fits_after = last.end + size <= room;
        let start = if !fits_before && fits_after { last.end } else { 0 };
        group.overwrites = !fits_before && !fits_after;
        group.bytes = start..start + size;
        for member in &mut group.members {
            member.offset += start;
        }
    }
}

fn control_word() -> Access {
    Access::new(Memory::Control, 4, Order::Weak)
}

impl Member {
    fn write(&self, b: &mut Builder, start: Value) {
        b.f.resolve_args(self.value);
        let args = b.f.values[self.value].args.clone();
        let Layout { by_columns, address, stride, own_words } = self.layout(b, start);
        if self.gathers.is_some() {
            for (address, word) in own_words.into_iter().zip(args) {
                b.store(control_word(), address, &[word]);
            }
        } else {
            let store = Cooperative::Store { by_columns, access: matrix_access(control_word()) };
            b.emit(Op::Cooperative(store), Type::Void, &[address, stride, args[0]]);
        }
    }

    fn read(&self, b: &mut Builder, start: Value) -> Vec<Value> {
        let Layout { by_columns, address, stride, own_words } = self.layout(b, start);
        if self.gathers.is_some() {
            let load = Cooperative::Load { by_columns, access: matrix_access(control_word()) };
            vec![b.emit(Op::Cooperative(load), Type::Matrix(self.ty), &[address, stride])]
        } else {
            own_words.into_iter().map(|address| b.load(control_word(), address)).collect()
        }
    }

    /// Its values are computed on entry.
    fn layout(&self, b: &mut Builder, start: Value) -> Layout {
        let b = &mut Builder::new(b.f, b.f.entry);
        let LaneWords { by_columns, first, offsets } = match self.gathers {
            Some(Arrangement::Dense { by_columns }) => LaneWords::dense(b, self.ty, by_columns),
            Some(Arrangement::Fragment) | None => LaneWords::of_fragment(b, self.ty),
        };
        let own = b.add(start, first);
        let address = b.add(start, u64::from(self.offset));
        let stride = b.word(u64::from(self.ty.line_bytes(by_columns) / 4));
        let own_words =
            offsets.into_iter().map(|offset| b.add(own, u64::from(self.offset + offset))).collect();
        Layout { by_columns, address, stride, own_words }
    }
}

/// How a matrix lies in memory, without gaps.
struct Layout {
    by_columns: bool,
    address: Value,
    /// In words.
    stride: Value,
    /// The addresses of a lane's words.
    own_words: Vec<Value>,
}

/// Where a lane's words are in such a matrix.
struct LaneWords {
    by_columns: bool,
    /// The offset of the first.
    first: Value,
    /// The offset of each from there.
    offsets: Vec<u32>,
}

impl LaneWords {
    fn dense(b: &mut Builder, ty: MatrixType, by_columns: bool) -> LaneWords {
        let words = ty.fragment().words() as u32;
        let lane = b.input(Input::SubgroupLane);
        let first = b.mul(lane, u64::from(4 * words));
        LaneWords { by_columns, first, offsets: (0..words).map(|word| 4 * word).collect() }
    }

    /// In each unit a quad has one line, and each of its lanes a run of one word or two.
    fn of_fragment(b: &mut Builder, ty: MatrixType) -> LaneWords {
        let by_columns = ty.role == Role::B;
        let line_bytes = ty.line_bytes(by_columns);
        let [major, minor] = major_and_minor(by_columns);
        let run = if matches!(ty.element, MatrixElement::F32 | MatrixElement::S32) { 2 } else { 1 };
        let lane = b.input(Input::SubgroupLane);
        let quad = b.shr(lane, 2);
        let in_quad = b.and(lane, 3);
        let line = b.mul(quad, u64::from(line_bytes));
        let within = b.mul(in_quad, u64::from(4 * run));
        let offset = |word: usize| {
            let origin = unit_origin(ty.fragment(), word);
            origin[major] * line_bytes + origin[minor] * ty.element.bits() / 8 + 4 * (word as u32 % run)
        };
        let offsets = (0..ty.fragment().words()).map(offset).collect();
        LaneWords { by_columns, first: b.or(line, within), offsets }
    }
}
