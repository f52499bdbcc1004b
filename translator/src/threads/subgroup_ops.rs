//! Warp instructions as subgroup operations, on the slots of [`super::packed`].
//!
//! Lane `l` of a warp is in slot `l / n` of invocation `l % n`, where `n` is the number of lanes that one slot holds.

use super::lanes::KnownBits;
use crate::description::Subgroups;
use crate::ir::{Builder, Extent, Input, Op, Reduction, Type, Value, low_bits};

const WORD_BITS: u32 = 32;
/// The result of [`Op::Ballot`].
const BALLOT: Type = Type::Words(4);

/// How warps lie on subgroups.
#[derive(Clone, Copy)]
pub struct Layout {
    pub warp_size: u64,
    pub subgroup_size: u64,
    pub slots: usize,
}

impl Layout {
    pub fn new(warp_size: u32, subgroups: Subgroups) -> Layout {
        Layout {
            warp_size: warp_size.into(),
            subgroup_size: subgroups.size.into(),
            slots: (subgroups.threads / subgroups.size) as usize,
        }
    }

    fn lanes_per_slot(self) -> u64 {
        self.warp_size.min(self.subgroup_size)
    }

    /// The part of a table for all lanes that is about one slot.
    pub fn in_slot(self, table: &[KnownBits], slot: usize) -> &[KnownBits] {
        let lanes = self.lanes_per_slot() as usize;
        &table[slot * lanes..][..lanes]
    }

    /// Where this thread's warp starts in a subgroup that holds several.
    fn first_invocation(self, b: &mut Builder) -> Value {
        let invocation = b.input(Input::SubgroupLane);
        b.and(invocation, (self.subgroup_size - 1) & !(self.warp_size - 1))
    }
}

/// The mask of the lanes for which a condition holds. It takes the condition of each slot.
pub fn vote(b: &mut Builder, layout: Layout, conditions: &[Value]) -> Value {
    let first = layout.first_invocation(b);
    let used_words = layout.subgroup_size.div_ceil(WORD_BITS.into()) as usize;
    let mut mask = b.word(0);
    for (slot, &holds) in (0_u64..).zip(conditions) {
        let ballot = b.emit(Op::Ballot, BALLOT, &[holds]);
        let words = b.scalars(ballot);
        let of_subgroup = b.pack(&words[..used_words], WORD_BITS);
        let of_warp = b.field(of_subgroup, first, layout.lanes_per_slot() as u32, false);
        let placed = b.shl(of_warp, slot * layout.subgroup_size);
        mask = b.or(mask, placed);
    }
    mask
}

/// The result for one slot, from the word of each. It combines the slots that the extent spans, and then the
/// invocations.
pub fn reduce(b: &mut Builder, layout: Layout, reduction: Reduction, words: &[Value], slot: usize) -> Value {
    let lanes = match reduction.extent {
        Extent::Tile(lanes) => lanes.into(),
        Extent::Whole => layout.warp_size,
        // A scan is made only where a subgroup is a warp.
        Extent::Prefix => layout.subgroup_size,
    };
    let spanned = lanes.div_ceil(layout.subgroup_size) as usize;
    let first = slot / spanned * spanned;
    let mut combined = words[first];
    for &other in &words[first + 1..first + spanned] {
        combined = reduction.op.apply(b, combined, other);
    }
    let extent = match reduction.extent {
        Extent::Prefix => Extent::Prefix,
        Extent::Tile(_) | Extent::Whole if lanes < layout.subgroup_size => Extent::Tile(lanes as u8),
        Extent::Tile(_) | Extent::Whole => Extent::Whole,
    };
    b.emit(Op::Reduce(Reduction { extent, ..reduction }), Type::I32, &[combined])
}

/// An operand of one slot, with what is known of it in each of that slot's lanes.
pub struct Selector<'a> {
    pub value: Value,
    pub known: &'a [KnownBits],
}

impl Selector<'_> {
    fn may_be(&self, number: u64, bits: u64) -> bool {
        self.known.iter().any(|known| known.may_be(number, bits))
    }
}

/// One slot's [`crate::ir::Warp::Peek`].
pub struct Peek<'a> {
    /// The meeting's words, each for every slot.
    pub shown: Vec<Vec<Value>>,
    pub word: Selector<'a>,
    pub is_word_uniform: bool,
    pub lane: Selector<'a>,
}

/// Shuffles each word that the slot's threads may want from each slot that may hold it, and then chooses.
pub fn peek(b: &mut Builder, layout: Layout, peek: &Peek) -> Value {
    let Peek { shown, word, lane, is_word_uniform } = peek;
    let lanes_per_slot = layout.lanes_per_slot();
    // The bits of a lane's number that say its slot.
    let slot_bits = layout.warp_size - lanes_per_slot;

    let first = layout.first_invocation(b);
    let position = position_in_slot(b, lanes_per_slot, lane);
    let wanted_slot = b.and(lane.value, slot_bits);
    let invocation = b.or(first, position);
    let shuffle = Shuffle::cheapest(lanes_per_slot, lane, invocation);

    let mut by_slot = Vec::new();
    for slot in 0..layout.slots {
        let first_lane = slot as u64 * lanes_per_slot;
        if !lane.may_be(first_lane, slot_bits) {
            continue;
        }
        let mut by_word: Vec<_> = (0..)
            .zip(shown)
            .filter(|&(number, _)| word.may_be(number, low_bits(WORD_BITS)))
            .map(|(number, copies)| Case { number, value: copies[slot] })
            .collect();
        if *is_word_uniform {
            // The lane that is read wants the same word, so it can choose first, and one shuffle will do.
            by_word = vec![Case { number: 0, value: choose(b, word.value, &by_word) }];
        }
        for case in &mut by_word {
            case.value = shuffle.emit(b, case.value);
        }
        by_slot.push(Case { number: first_lane, value: choose(b, word.value, &by_word) });
    }
    choose(b, wanted_slot, &by_slot)
}

fn position_in_slot(b: &mut Builder, lanes_per_slot: u64, lane: &Selector) -> Value {
    let higher_bits = low_bits(WORD_BITS) & !(lanes_per_slot - 1);
    let is_in_range = lane.known.iter().all(|known| known.must_be(0, higher_bits));
    if is_in_range { lane.value } else { b.and(lane.value, lanes_per_slot - 1) }
}

/// How a word gets to the invocation that wants it.
#[derive(Clone, Copy)]
enum Shuffle {
    /// It is there, though perhaps in another slot.
    None,
    /// From the invocation whose number differs in these bits.
    Butterfly(u64),
    From(Value),
}

impl Shuffle {
    fn cheapest(lanes_per_slot: u64, lane: &Selector, invocation: Value) -> Shuffle {
        let is_butterfly = |&bits: &u64| {
            (0..).zip(lane.known).all(|(position, known)| known.must_be(position ^ bits, lanes_per_slot - 1))
        };
        match (0..lanes_per_slot).find(is_butterfly) {
            Some(0) => Shuffle::None,
            Some(bits) => Shuffle::Butterfly(bits),
            None => Shuffle::From(invocation),
        }
    }

    fn emit(self, b: &mut Builder, word: Value) -> Value {
        if b.f.as_constant(word).is_some() {
            return word;
        }
        match self {
            Shuffle::None => word,
            Shuffle::Butterfly(bits) => {
                let bits = b.word(bits);
                b.emit(Op::ShuffleXor, Type::I32, &[word, bits])
            }
            Shuffle::From(invocation) => b.emit(Op::Shuffle, Type::I32, &[word, invocation]),
        }
    }
}

struct Case {
    number: u64,
    value: Value,
}

/// The value of the case whose number is the key, or else of the first.
fn choose(b: &mut Builder, key: Value, cases: &[Case]) -> Value {
    let Some((first, others)) = cases.split_first() else { return b.word(0) };
    let mut chosen = first.value;
    for case in others {
        let matches = b.eq(key, case.number);
        chosen = b.select(matches, case.value, chosen);
    }
    chosen
}
