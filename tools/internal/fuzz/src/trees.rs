//! Trees of shuffles: reductions and scans, and near misses of them.

use crate::generator::Generator;

impl Generator {
    /// For a whole warp. Some of its lanes, which need not be the right ones, add the result to their sum.
    pub fn shuffle_tree(&mut self) -> String {
        let combine = self.pick(&["add.u32", "add.u32", "min.s32", "max.u32", "xor.b32", "or.b32"]);
        let (mode, clamp) = self.pick(&[("bfly", 31), ("down", 31), ("up", 0)]);
        let width: u32 = self.pick(&[4, 8, 16, 32, 32, 32]);
        let segments = if self.one_in(3) { (32 - width) << 8 } else { 0 };
        let lane = self.pick(&["mov.u32 %a1, %laneid;", "and.b32 %a1, %t, 31;"]);
        let tests_lane = self.one_in(2);

        let mut text = format!("{lane} mad.lo.u32 %a0, {}, 9, %t;", self.any('r'));
        let other = self.any('r');
        for distance in self.distances(width) {
            text += &format!(" shfl.sync.{mode}.b32 {other}|%c0, %a0, {distance}, {}, -1;", segments | clamp);
            if mode == "up" && tests_lane {
                text += &format!(" setp.ge.u32 %c0, %a1, {distance};");
            }
            let guard = if mode == "up" && !self.one_in(16) { "@%c0" } else { "" };
            text += &format!(" {guard} {combine} %a0, %a0, {other};");
        }
        let tested = self.pick(&[0, width - 1, width - 1, 31, 1]);
        let wanted = tested & self.pick(&[0, 0, 0, 1, 31]);
        let label = self.label();
        format!(
            "{text} mov.u32 {other}, 0; and.b32 %a1, %a1, {tested}; setp.ne.u32 %c0, %a1, {wanted}; \
             @%c0 bra end{label}; mad.lo.u32 %sum, %sum, 33, %a0; end{label}:"
        )
    }

    /// The powers of two below a width, up or down, and now and then with a wrong one.
    fn distances(&mut self, width: u32) -> Vec<u64> {
        let mut distances: Vec<u64> = (0..width.ilog2()).map(|logarithm| 1 << logarithm).collect();
        if self.one_in(2) {
            distances.reverse();
        }
        if self.one_in(5) {
            let index = self.random.index(distances.len());
            distances[index] = self.random.below(32);
        }
        distances
    }
}
