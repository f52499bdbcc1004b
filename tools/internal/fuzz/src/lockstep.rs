//! Converged lanes use each other's bytes of shared memory, with nothing but lockstep to order that.
//!
//! Lanes go in pairs. Since both of a pair are here together, no other thread can be using their bytes.

use crate::generator::{Generator, Place, Together};

impl Generator {
    pub fn exchange(&mut self, place: Place) -> String {
        if self.has_whole_warps && place.together >= Together::Warp && self.one_in(6) {
            return self.matrix_rows();
        }
        let label = self.label();
        // Lanes whose numbers differ only in the two low bits take the same way through the last two.
        let group =
            format!("shr.u32 %a3, %t, 2; add.u32 %a3, %a3, {}; and.b32 %a3, %a3, 3;", self.random.below(4));
        let way = self.random.below(4);
        let distance = 1 + self.random.below(if way < 2 { 31 } else { 3 });
        let partner = self.partner(place, distance);
        let accesses: String = (0..1 + self.random.below(4)).map(|_| self.paired_access()).collect();
        match way {
            0 | 1 => partner + &accesses,
            2 => format!(
                "{partner} {group} setp.lt.u32 %c0, %a3, 2; @%c0 bra end{label};{accesses} end{label}:"
            ),
            _ => format!(
                "{partner} {group} again{label}:{accesses} \
                 setp.ne.u32 %c0, %a3, 0; sub.u32 %a3, %a3, 1; @%c0 bra again{label};"
            ),
        }
    }

    /// Leaves in `%q1` the bytes of the lane whose number differs in these bits, or the thread's own if that is not here.
    fn partner(&mut self, place: Place, bits: u64) -> String {
        let is_here = if self.keeps_all_threads && place.together >= Together::Warp {
            "setp.lt.u32 %c0, %a0, %ntid.x;".to_owned()
        } else {
            format!(
                "setp.eq.u32 %c0, 0, 0; vote.sync.ballot.b32 %a1, %c0, {}; \
                 and.b32 %a2, %a0, 31; bfe.u32 %a1, %a1, %a2, 1; setp.ne.u32 %c0, %a1, 0;",
                self.mask(place)
            )
        };
        format!(
            "xor.b32 %a0, %t, {bits}; {is_here} selp.b32 %a0, %a0, %t, %c0; \
             mov.u64 %q1, tile; mad.wide.u32 %q1, %a0, 16, %q1;"
        )
    }

    /// All lanes load or store their own bytes, or all their partners'.
    fn paired_access(&mut self) -> String {
        let (ty, bytes, registers) = self.data();
        let base = self.pick(&["%shared", "%q1", "%q1"]);
        let (convert, space) = self.pick(&[("mov", ".shared"), ("mov", ".shared"), ("cvta.shared", "")]);
        let address = format!(" {convert}.u64 %q0, {base};{}", self.offset(bytes));
        let volatile = if self.one_in(4) { ".volatile" } else { "" };
        match self.one_in(2) {
            true => format!("{address} ld{volatile}{space}.{ty} {registers}, [%q0];"),
            false => format!("{address} st{volatile}{space}.{ty} [%q0], {registers};"),
        }
    }

    /// Each lane's bytes are a row.
    fn matrix_rows(&mut self) -> String {
        let (count, registers) = self.pick(&[(1, "{%r2}"), (2, "{%r3, %r1}"), (4, "{%r0, %r1, %r2, %r3}")]);
        let modifiers = format!("sync.aligned.m8n8.x{count}{}.shared.b16", self.pick(&["", ".trans"]));
        match self.one_in(2) {
            true => format!("ldmatrix.{modifiers} {registers}, [%shared];"),
            false => format!("stmatrix.{modifiers} [%shared], {registers};"),
        }
    }
}
