//! Statements in which threads meet.

use crate::generator::{Generator, Place, Together};
use crate::program::Statement;

impl Generator {
    pub fn mask(&self, place: Place) -> String {
        if let Together::Lanes(depth) = place.together { format!("%n{depth}") } else { "-1".to_owned() }
    }

    pub fn barrier(&mut self) -> String {
        let (number, predicate) = (self.random.below(3), self.any('p'));
        match self.random.below(6) {
            0 => format!("bar.red.popc.u32 {}, {}, {predicate};", self.any('r'), number + 4),
            1 => format!("bar.red.{}.pred {}, 7, {predicate};", self.pick(&["and", "or"]), self.any('p')),
            2 => self.tiled_loop(),
            _ => {
                // Reads another thread's bytes while none are written.
                let ((space, stride), (ty, bytes, registers)) =
                    (self.pick(&[("shared", 16), ("global", 32)]), self.data());
                let first =
                    if number == 2 { self.twin_barriers(number) } else { format!("bar.sync {number};") };
                format!(
                    "rem.u32 %a0, {}, %ntid.x; sub.s32 %a0, %a0, %t; mad.wide.s32 %q0, %a0, {stride}, %{space};{} \
                     {first} ld.{space}.{ty} {registers}, [%q0]; bar.sync {number};",
                    self.any('r'),
                    self.offset(bytes)
                )
            }
        }
    }

    /// Even and odd warps come to one barrier by different instructions, and a value crosses it in each arm.
    fn twin_barriers(&mut self, number: u64) -> String {
        let label = self.label();
        format!(
            "and.b32 %a0, %t, 32; setp.eq.u32 %c0, %a0, 0; @%c0 bra else{label}; \
             mul.lo.u32 %a1, %sum, 3; bar.sync {number}; add.u32 %sum, %a1, %t; bra end{label}; \
             else{label}: add.u32 %a1, %sum, 5; bar.sync {number}; xor.b32 %sum, %a1, %t; end{label}:"
        )
    }

    /// Reads other threads' global bytes between barriers in a loop, and then overwrites its own.
    fn tiled_loop(&mut self) -> String {
        let (label, rounds, shift) = (self.label(), self.random.below(4), self.random.below(64));
        let barrier = if self.one_in(2) { "bar.sync 0;" } else { "" };
        format!(
            "bar.sync 0; add.u32 %a3, %ctaid.x, {rounds}; again{label}: {barrier} \
             add.u32 %a0, %t, {shift}; rem.u32 %a0, %a0, %ntid.x; sub.s32 %a0, %a0, %t; \
             mad.wide.s32 %q0, %a0, 32, %global; ld.global.u32 %a1, [%q0]; mad.lo.u32 %sum, %sum, 33, %a1; bar.sync 0; \
             setp.ne.u32 %c0, %a3, 0; sub.u32 %a3, %a3, 1; @%c0 bra again{label}; st.global.u32 [%global], %sum;"
        )
    }

    /// Lanes go different ways, and a warp instruction follows at once.
    pub fn part_and_meet(&mut self, place: Place) -> Statement {
        let mut statement = match self.random.below(4) {
            0 => self.counted_loop(place, Together::None),
            1 if place.together >= Together::Warp && self.has_whole_warps => self.halves().into(),
            _ => self.choice(place, Together::None),
        };
        let is_converged = place.together >= Together::Warp && self.keeps_all_threads;
        statement.text += &match is_converged && self.one_in(4) {
            true => " activemask.b32 %a0; mad.lo.u32 %sum, %sum, 33, %a0;".to_owned(),
            false => format!(" {}", self.warp_operation(place)),
        };
        statement
    }

    /// One bit of the lane's number parts a warp, and each side shuffles or votes under a constant mask.
    fn halves(&mut self) -> String {
        let (bit, mask) = self.pick(&[(1, 0xaaaa_aaaa_u32), (4, 0xf0f0_f0f0), (16, 0xffff_0000)]);
        let [set, clear] = [mask, !mask].map(|mask| {
            let (to, from) = (self.any('r'), self.any('r'));
            match self.random.below(3) {
                0 => format!("vote.sync.ballot.b32 {to}, {}, {mask};", self.any('p')),
                1 => format!("redux.sync.add.u32 {to}, {from}, {mask};"),
                _ => {
                    format!("shfl.sync.bfly.b32 {to}, {from}, {}, 31, {mask};", self.random.below(32) & !bit)
                }
            }
        });
        let label = self.label();
        format!(
            "and.b32 %a0, %t, {bit}; setp.eq.u32 %c0, %a0, 0; @%c0 bra else{label}; \
             {set} bra end{label}; else{label}: {clear} end{label}:"
        )
    }

    pub fn warp_operation(&mut self, place: Place) -> String {
        if self.has_whole_warps && place.together >= Together::Warp && self.one_in(3) {
            return self.shuffle_tree();
        }
        let (mask, to, from, predicate) = (self.mask(place), self.any('r'), self.any('r'), self.any('p'));
        match self.random.below(8) {
            0 => format!("vote.sync.ballot.b32 {to}, {predicate}, {mask};"),
            1 => format!(
                "vote.sync.{}.pred {}, {predicate}, {mask};",
                self.pick(&["all", "any", "uni"]),
                self.any('p')
            ),
            2 => format!("and.b32 %a0, {from}, 3; match.any.sync.b32 {to}, %a0, {mask};"),
            3 => format!(
                "redux.sync.{} {to}, {from}, {mask};",
                self.pick(&["add.u32", "min.s32", "max.u32", "xor.b32"])
            ),
            4 => format!("bar.warp.sync {mask};"),
            _ if self.has_whole_warps && place.together >= Together::Warp => {
                let (mode, clamp) = self.pick(&[("up", 0), ("down", 31), ("bfly", 31), ("idx", 31)]);
                let lane = if self.one_in(2) { self.any('r') } else { self.random.below(32).to_string() };
                let segments = self.pick(&[0, 0, 16, 24, 28]) << 8;
                format!("shfl.sync.{mode}.b32 {to}|{predicate}, {from}, {lane}, {}, -1;", segments | clamp)
            }
            // From the last lane that is there.
            _ => format!(
                "setp.eq.u32 %c0, 0, 0; vote.sync.ballot.b32 %a0, %c0, {mask}; bfind.u32 %a0, %a0; \
                 shfl.sync.idx.b32 {to}, {from}, %a0, 31, {mask};"
            ),
        }
    }
}
