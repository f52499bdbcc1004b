//! Instructions on bits whose controls are constants, as compilers write them. Each has a short form of its own.

use crate::generator::Generator;

impl Generator {
    pub fn with_constant_control(&mut self) -> String {
        let [to, x, y, z] = [(); 4].map(|()| self.any('r'));
        let statement = match self.random.below(9) {
            0 => format!("prmt.b32 {to}, {x}, {y}, {};", self.selectors()),
            1 => format!("mov.b32 %a0, {}; prmt.b32 {to}, {x}, {y}, %a0;", self.selectors()),
            2 => format!("lop3.b32 {to}, {x}, {y}, {z}, {};", self.random.below(256)),
            3 => {
                let (side, mode) = (self.pick(&['l', 'r']), self.pick(&["wrap", "clamp"]));
                let high = self.pick(&[x.clone(), y]);
                format!("shf.{side}.{mode}.b32 {to}, {x}, {high}, {};", self.amount(35))
            }
            4 => {
                let (sign, length) = (self.pick(&['s', 'u']), self.random.below(35));
                format!("bfe.{sign}32 {to}, {x}, {}, {length};", self.amount(35))
            }
            5 => {
                let (wide, sign, length) = (self.any('d'), self.pick(&['s', 'u']), self.random.below(67));
                format!("bfe.{sign}64 {wide}, {}, {}, {length};", self.any('d'), self.amount(67))
            }
            6 => format!("mul.wide.s32 {}, {x}, {};", self.any('d'), self.random.integer(32)),
            7 => {
                let (name, lanes, ty) =
                    (self.pick(&["vadd", "vsub"]), self.pick(&[2, 4]), self.pick(&["s32", "u32"]));
                format!(
                    "{name}{lanes}.{ty}.{ty}.{ty}{} {to}, {x}, {y}, {z};",
                    self.pick(&["", ".sat", ".sat"])
                )
            }
            // The range of an amount may make a shift's clamp idle.
            _ => {
                let (mask, limit) = (self.pick(&[7, 24, 31, 63]), self.pick(&[24, 31, 32, 63]));
                let bound = match self.random.below(4) {
                    0 => format!("sub.u32 %a0, {limit}, %a0;"),
                    1 => format!("min.{}32 %a0, {z}, %a0;", self.pick(&['s', 'u'])),
                    2 => format!("max.{}32 %a0, %a0, {limit};", self.pick(&['s', 'u'])),
                    _ => format!("popc.b32 %a0, {y};"),
                };
                format!(
                    "and.b32 %a0, {y}, {mask}; {bound} {} {to}, {x}, %a0;",
                    self.pick(&["shl.b32", "shr.u32"])
                )
            }
        };
        format!("{statement} mad.lo.u32 %sum, %sum, 33, {to};")
    }

    fn selectors(&mut self) -> u64 {
        let (any, byte) = (self.random.below(1 << 16), self.random.below(8));
        let extends_sign = byte * 0x1111 + 0x8880;
        self.pick(&[any, any & 0x7777, any & 0x7777, extends_sign])
    }

    /// A register, or a number below the limit.
    fn amount(&mut self, limit: u64) -> String {
        if self.one_in(3) { self.any('r') } else { self.random.below(limit).to_string() }
    }
}
