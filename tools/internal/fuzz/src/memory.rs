//! Accesses that cannot race: to a thread's own bytes, and atomics whose order does not matter.

use crate::generator::{Generator, Place};

const SPACES: [&str; 3] = ["global", "shared", "local"];

impl Generator {
    /// A type, its size, and registers for it.
    pub fn data(&mut self) -> (&'static str, u64, String) {
        let (ty, bytes, kind) = self.pick(&[
            ("u8", 1, 'r'),
            ("s8", 1, 'r'),
            ("s8", 1, 'h'),
            ("u16", 2, 'h'),
            ("s16", 2, 'r'),
            ("b32", 4, 'r'),
            ("b32", 4, 'r'),
            ("s32", 4, 'd'),
            ("b64", 8, 'd'),
            ("v2.b16", 4, 'h'),
            ("v4.u8", 4, 'h'),
            ("v2.b32", 8, 'r'),
            ("v4.b32", 16, 'r'),
            ("v2.b64", 16, 'd'),
        ]);
        let first = self.random.below(4);
        let registers = match ty.strip_prefix('v').map(|rest| u64::from(rest.as_bytes()[0] - b'0')) {
            Some(count) => {
                let names: Vec<_> =
                    (0..count).map(|index| format!("%{kind}{}", (first + index) % 4)).collect();
                format!("{{{}}}", names.join(", "))
            }
            None => format!("%{kind}{first}"),
        };
        (ty, bytes, registers)
    }

    /// Leaves in `%q0` an address in the thread's own bytes of one of these spaces, and gives its modifier.
    fn own_address(&mut self, spaces: &[&'static str], bytes: u64) -> (String, String) {
        let (first, second) = (self.pick(spaces), self.pick(spaces));
        let (base, space) = match self.random.below(6) {
            0 => (format!("cvta.{first}.u64 %q0, %{first};"), String::new()),
            1 => {
                let which = self.any('p');
                let both = format!("cvta.{first}.u64 %q0, %{first}; cvta.{second}.u64 %q1, %{second};");
                (format!("{both} selp.b64 %q0, %q0, %q1, {which};"), String::new())
            }
            _ => (format!("mov.u64 %q0, %{first};"), format!(".{first}")),
        };
        (base + &self.offset(bytes), space)
    }

    /// Moves `%q0` on by less than 16 bytes.
    pub fn offset(&mut self, bytes: u64) -> String {
        let index = if self.one_in(2) { self.any('r') } else { self.random.below(16).to_string() };
        let within = format!(" and.b32 %a0, {index}, {};", 16 - bytes);
        if !self.one_in(4) {
            return within + " mad.wide.u32 %q0, %a0, 1, %q0;";
        }
        // The same by way of a far index, whose constant term may or may not carry into its sign or out of its word.
        let far: u32 = self.pick(&[0, 0x7fff_ffe0, 0x7fff_fff0, 0x8000_0000, 0xffff_ffe0, 0xffff_fff0]);
        let term: u32 = self.pick(&[16, 32, 0xffff_fff0]);
        let (sign, extended) = match self.one_in(2) {
            true => ('s', i64::from(far.wrapping_add(term) as i32)),
            false => ('u', i64::from(far.wrapping_add(term))),
        };
        format!(
            "{within} or.b32 %a0, %a0, {far}; add.u32 %a0, %a0, {term}; mad.wide.{sign}32 %q0, %a0, 1, %q0; \
             sub.s64 %q0, %q0, {extended};"
        )
    }

    pub fn own_access(&mut self, place: Place) -> String {
        let (ty, bytes, registers) = self.data();
        let (address, space) = self.own_address(&SPACES, bytes);
        // A loop may seem to wait on a volatile load, and one of 64 bits then requires such atomics.
        let may_be_refused =
            ty.ends_with("64") && space != ".shared" && place.depth > 0 && !self.has_atomics64;
        let volatile = if space != ".local" && !may_be_refused && self.one_in(8) { ".volatile" } else { "" };
        match self.random.below(21) {
            0 => format!("mov.u64 %q0, table;{} ld.const.{ty} {registers}, [%q0];", self.offset(bytes)),
            1 => format!("mov.u64 %q0, fixed;{} ld.global.nc.{ty} {registers}, [%q0];", self.offset(bytes)),
            2 => self.pick(&["membar.cta;", "fence.sc.cta;", "fence.acq_rel.cta;"]).to_owned(),
            3..12 => format!("{address} ld{volatile}{space}.{ty} {registers}, [%q0];"),
            _ => format!("{address} st{volatile}{space}.{ty} [%q0], {registers};"),
        }
    }

    /// Both terms may be made tiny, or all but infinite, which is where a device's own sum will not do.
    fn float_sum(&mut self) -> String {
        let is_double = self.has_atomics64 && self.one_in(2);
        let (kind, bits, fraction) = if is_double { ('d', 64, 52) } else { ('r', 32, 23) };
        let (address, space) = self.own_address(&SPACES[..2], bits / 8);
        let exponents: u64 = (1 << (bits - 1 - fraction)) - 1;
        let [old, operand] = [(); 2].map(|()| self.any(kind));
        let mut text = address;
        for term in [&old, &operand] {
            if !self.one_in(3) {
                let exponent = self.pick(&[0, 0, 2, fraction + 3, exponents - 1]);
                let kept = !((exponents - 1) << fraction);
                text += &format!(" and.b{bits} {term}, {term}, {};", kept & (u64::MAX >> (64 - bits)));
                text += &format!(" add.u{bits} {term}, {term}, {};", exponent << fraction);
            }
        }
        format!(
            "{text} st{space}.b{bits} [%q0], {old}; atom{space}.add.f{bits} {}, [%q0], {operand}; \
             ld{space}.b{bits} {old}, [%q0];",
            self.any(kind)
        )
    }

    pub fn atomic(&mut self) -> String {
        if self.one_in(5) {
            return self.float_sum();
        }
        if self.one_in(2) {
            let operation =
                self.pick(&["add.u32", "inc.u32", "dec.u32", "exch.b32", "min.s32", "add.noftz.f16x2"]);
            let (address, space) = self.own_address(&SPACES[..2], 4);
            let operand = if self.one_in(6) { "-1".to_owned() } else { self.any('r') };
            return format!("{address} atom{space}.{operation} {}, [%q0], {operand};", self.any('r'));
        }
        // Each counter has one operation.
        let counters = [
            ("add.u32", 0),
            ("xor.b32", 4),
            ("max.s32", 8),
            ("or.b32", 12),
            ("add.u64", 16),
            ("max.u64", 24),
        ];
        let (operation, offset) = self.pick(&counters[..if self.has_atomics64 { 6 } else { 4 }]);
        let (space, base) = self.pick(&[("global", "%data"), ("shared", "counters")]);
        let value = self.any(if offset < 16 { 'r' } else { 'd' });
        format!("red.{space}.{operation} [{base}+{offset}], {value};")
    }
}
