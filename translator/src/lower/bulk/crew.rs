//! Shares out a copy among the lanes of a warp.
//!
//! Compilers let all lanes come to a copy, under a guard that one of them passes. If exactly one does, the lanes that have
//! come with it take its operands and the chunks in turn, so neighbours access neighbouring memory. Otherwise each
//! that passes works alone. The same code serves for both, and no lane waits for one that is not there.

use super::share::Share;
use crate::ir::{Builder, Type, Unary, Value};
use crate::lower::bits;
use crate::lower::warp::Group;

/// The lanes that make a copy.
pub struct Crew {
    /// Whether this lane is among them.
    pub works: Value,
    pub share: Share,
    /// Absent if each lane is known to work alone.
    group: Option<Group>,
}

impl Crew {
    pub fn alone(b: &mut Builder, issues: Value) -> Crew {
        Crew { works: issues, share: Share::all(b), group: None }
    }

    /// Replaces the operands by those that this lane is to use.
    pub fn gather(
        b: &mut Builder,
        lane: Value,
        warp_size: u32,
        issues: Value,
        operands: &mut [Value],
    ) -> Crew {
        let group = Group::converged(b);
        let present = group.present(b);
        let issuers = group.ballot(b, issues);
        let count = b.unary(Unary::CountOnes, issuers);
        let helps = b.eq(count, 1);
        let issuer = b.unary(Unary::TopBit, issuers);
        let issuer = b.and(issuer, u64::from(warp_size - 1));
        let source = b.select(helps, issuer, lane);
        take_from_lane(b, group, source, operands);
        // What happens before the copy for its issuer must do so for the others too.
        group.sync(b);

        let one = b.word(1);
        let own = b.shl(one, lane);
        let lower_lanes = b.sub(own, 1);
        let lower = b.and(present, lower_lanes);
        let place = b.unary(Unary::CountOnes, lower);
        let size = b.unary(Unary::CountOnes, present);
        let share = Share { first: b.bits_if(helps, Type::I32, place), step: b.select(helps, size, one) };
        Crew { works: b.or(helps, issues), share, group: Some(group) }
    }

    /// After this, the issuer may tell others that the copy is complete.
    pub fn part(&self, b: &mut Builder) {
        if let Some(group) = self.group {
            group.sync(b);
        }
    }
}

fn take_from_lane(b: &mut Builder, group: Group, lane: Value, operands: &mut [Value]) {
    let varying: Vec<_> =
        operands.iter_mut().filter(|operand| b.f.as_constant(**operand).is_none()).collect();
    let words: Vec<_> = varying.iter().map(|operand| bits::words(b, **operand)).collect();
    let meeting = group.meet(b, &words.concat());
    let mut numbers = 0_u64..;
    for (operand, words) in varying.into_iter().zip(words) {
        let taken: Vec<_> =
            numbers.by_ref().take(words.len()).map(|word| meeting.peek(b, word, lane)).collect();
        *operand = b.pack(&taken, 32);
    }
}
