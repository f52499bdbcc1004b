//! Finds the trees of shuffles that are reductions or scans, and gives their results by one [`Warp::Reduce`].
//!
//! Each step of a tree combines a lane's word with another lane's. That is followed lane by lane, so any order of
//! steps and any kind of shuffle will do. Only the lanes that use the result must have the right terms.
//! Reading a lane that takes no part is undefined, so the masks do not matter.

use rustc_hash::FxHashMap;

use super::demand::{demanded_lanes, lanes_in};
use super::rows::if_assumption_holds;
use crate::analysis::Cfg;
use crate::ir::{
    Binary, Block, Builder, Combine, Extent, Float, FloatOp, Function, Op, Reduction, Type, Value, Warp,
    low_bits, rewrite,
};
use crate::ptx::Format;
use crate::threads::lanes::{LaneTables, tile};

/// One shuffle is as cheap as a reduction of two lanes.
const NARROWEST_TILE: u32 = 4;

#[derive(Clone, Copy)]
pub struct Allowed {
    pub floats: bool,
    pub prefixes: bool,
}

/// For each lane, the lanes whose words it has combined, if it has each of them once.
type Terms = Vec<Option<u64>>;

#[derive(Clone)]
struct Tree {
    /// The word that each lane started with.
    source: Value,
    op: Combine,
    /// The meeting of the last step. All are in one block, so the same lanes come to each.
    meeting: Value,
    terms: Terms,
}

/// The shuffle of one step.
struct Exchange {
    /// The word that each lane has before the step.
    own: Value,
    meeting: Value,
    /// The lane whose word each lane gets. Without one it gets the identity.
    partners: Vec<Option<usize>>,
}

/// A value that a reduction gives as well.
struct Found {
    root: Value,
    tree: Tree,
    extent: Extent,
}

/// Puts each reduction beside its tree's last meeting.
pub fn replace(f: &mut Function, mut tables: LaneTables, allowed: Allowed) {
    let found = find(f, &mut tables, allowed);
    let mut by_meeting: FxHashMap<Value, Vec<&Found>> = FxHashMap::default();
    for one in &found {
        by_meeting.entry(one.tree.meeting).or_default().push(one);
    }
    let mut results = FxHashMap::default();
    rewrite(f, |b, value| {
        for &&Found { root, ref tree, extent } in by_meeting.get(&value).into_iter().flatten() {
            let lanes = b.f.op(value).lanes()?;
            let mask = b.f.args(value)[0];
            let word = b.f.resolve(tree.source);
            let reduction = Reduction { op: tree.op, extent };
            results.insert(root, b.warp(Warp::Reduce(lanes, reduction), &[mask, word]));
        }
        results.get(&value).map(|&native| vec![if_assumption_holds(b, &tables, native, value)])
    });
}

fn find(f: &mut Function, tables: &mut LaneTables, allowed: Allowed) -> Vec<Found> {
    let warp_size = tables.width;
    let cfg = Cfg::new(f);
    let b = Builder::new(f, f.entry);
    let demand = demanded_lanes(&b, &cfg, tables);
    let mut finder = Finder {
        b: &b,
        tables,
        warp_size,
        allowed,
        trees: FxHashMap::default(),
        homes: FxHashMap::default(),
    };
    let mut found = Vec::new();
    for &block in &cfg.order {
        for &value in &b.f.blocks[block].code {
            if let Op::Warp(Warp::Meet(_)) = b.f.op(value) {
                finder.homes.insert(value, block);
            }
            let Some(tree) = finder.step(value).or_else(|| finder.partial_step(value)) else { continue };
            if let Some(extent) = finder.extent(&tree.terms, demand[value]) {
                found.push(Found { root: value, tree: tree.clone(), extent });
            }
            finder.trees.insert(value, tree);
        }
    }
    found
}

struct Finder<'a> {
    b: &'a Builder<'a>,
    tables: &'a mut LaneTables,
    warp_size: u32,
    allowed: Allowed,
    trees: FxHashMap<Value, Tree>,
    /// The block of each meeting.
    homes: FxHashMap<Value, Block>,
}

impl Finder<'_> {
    fn combines(&self, value: Value) -> Option<Combine> {
        use Binary::*;
        match self.b.f.op(value) {
            _ if self.b.f.ty(value) != Type::I32 => None,
            Op::Binary(op @ (Add | Minimum { .. } | Maximum { .. } | And | Or | Xor)) => {
                Some(Combine::Integer(op))
            }
            // With a rounding modifier, a program asks for this very sum.
            Op::Float(Float { op: FloatOp::Add, format: Format::F32, loose: true, .. })
                if self.allowed.floats =>
            {
                Some(Combine::FloatAdd)
            }
            _ => None,
        }
    }

    fn own_terms(&self) -> Terms {
        (0..self.warp_size).map(|lane| Some(1 << lane)).collect()
    }

    /// The tree of a value that combines a word with the same word of another lane.
    fn step(&mut self, value: Value) -> Option<Tree> {
        let op = self.combines(value)?;
        let &[first, second] = self.b.f.args(value) else { return None };
        let Exchange { own, meeting, partners } =
            self.exchange(first, second, op).or_else(|| self.exchange(second, first, op))?;
        let after_step = |terms: &Terms| -> Terms {
            let with_partner = |(own, partner): (&Option<u64>, &Option<usize>)| {
                let theirs = partner.map_or(Some(0), |partner| terms[partner])?;
                // A term that both have would count twice.
                own.filter(|own| own & theirs == 0).map(|own| own | theirs)
            };
            terms.iter().zip(&partners).map(with_partner).collect()
        };
        let grown = self
            .trees
            .get(&own)
            .filter(|tree| tree.op == op && self.homes[&tree.meeting] == self.homes[&meeting])
            .map(|tree| Tree { meeting, terms: after_step(&tree.terms), ..*tree })
            .filter(|tree| tree.terms.iter().any(Option::is_some));
        grown.or_else(|| Some(Tree { source: own, op, meeting, terms: after_step(&self.own_terms()) }))
    }

    /// If in each lane `other` is `own` as another lane has it, or the identity.
    fn exchange(&mut self, own: Value, other: Value, op: Combine) -> Option<Exchange> {
        let b = self.b;
        let f = &*self.b.f;
        let is_identity = |value| {
            f.as_constant(value)
                .is_some_and(|bits| bits == op.identity() || (op == Combine::FloatAdd && bits == 0))
        };
        let (peek, peeking) = match (f.op(other), f.args(other)) {
            (Op::Select, &[condition, peek, rest]) if is_identity(rest) => {
                (peek, self.lanes_with(condition)?)
            }
            (Op::Select, &[condition, rest, peek]) if is_identity(rest) => {
                (peek, !self.lanes_with(condition)?)
            }
            _ => (other, u32::MAX),
        };
        let (Op::Warp(Warp::Peek), &[meeting, word, lane]) = (f.op(peek), f.args(peek)) else { return None };
        if f.args(meeting).get(1 + f.as_constant(word)? as usize) != Some(&own) {
            return None;
        }
        let table = self.tables.of(b, lane);
        let mut partners = vec![None; table.len()];
        for lane in lanes_in(peeking, self.warp_size) {
            let partner = table[lane as usize].in_bits(u64::from(self.warp_size - 1))?;
            partners[lane as usize] = Some(partner as usize);
        }
        Some(Exchange { own, meeting, partners })
    }

    /// The lanes in which a condition holds, if that is known of each.
    fn lanes_with(&mut self, condition: Value) -> Option<u32> {
        let [may_hold, may_fail] =
            [true, false].map(|holds| self.tables.lanes_where(self.b, condition, holds));
        (may_hold & may_fail == 0).then_some(may_hold)
    }

    /// The tree of a value that takes a step in some lanes only, as a scan does.
    fn partial_step(&mut self, value: Value) -> Option<Tree> {
        let f = &*self.b.f;
        let (Op::Select, &[condition, first, second]) = (f.op(value), f.args(value)) else { return None };
        let is_step_from =
            |step: Value, before: Value| self.trees.contains_key(&step) && f.args(step).contains(&before);
        let (step, before, stepping) = if is_step_from(first, second) {
            (first, second, self.lanes_with(condition)?)
        } else if is_step_from(second, first) {
            (second, first, !self.lanes_with(condition)?)
        } else {
            return None;
        };
        let tree = &self.trees[&step];
        let earlier = match self.trees.get(&before) {
            _ if before == tree.source => self.own_terms(),
            Some(earlier) if (earlier.source, earlier.op) == (tree.source, tree.op) => earlier.terms.clone(),
            _ => return None,
        };
        let in_lane = |lane: usize| if stepping >> lane & 1 != 0 { tree.terms[lane] } else { earlier[lane] };
        Some(Tree { terms: (0..earlier.len()).map(in_lane).collect(), ..*tree })
    }

    /// The extent that gives these terms in all the lanes that use them.
    fn extent(&self, terms: &Terms, demand: u32) -> Option<Extent> {
        let users = || lanes_in(demand, self.warp_size);
        let terms_are =
            |expected: &dyn Fn(u32) -> u64| users().all(|lane| terms[lane as usize] == Some(expected(lane)));
        // In a scan, the last lane has the most terms.
        let last_user = users().next_back()?;
        let width = terms[last_user as usize]?.count_ones();
        if width < NARROWEST_TILE {
            None
        } else if width.is_power_of_two() && terms_are(&|lane| tile(lane, width)) {
            Some(Extent::of_tile(width, self.warp_size))
        } else {
            (self.allowed.prefixes && terms_are(&|lane| low_bits(lane + 1))).then_some(Extent::Prefix)
        }
    }
}
