//! C's `printf` formats.

use super::layout::{FLOATS, INTEGERS, LONG, WITHIN_SPECIFICATION};
use super::number;

/// A width or a precision is held to this, so that a wild one cannot exhaust the host's memory.
const WIDEST: usize = 4096;

/// What a conversion takes from the arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// An `int`, or anything narrower.
    Word,
    /// A `long` or a `size_t`, as wide as a pointer; or a pointer.
    Long,
    /// A `long long` or a `double`.
    Wide,
    /// A pointer to a string.
    Text,
}

/// An argument, once it is fetched.
#[derive(Clone, Debug)]
pub enum Argument {
    /// 64 bits. For a string, a null pointer.
    Bits(u64),
    /// The same for 32 bits.
    Short(u32),
    /// Without its final zero.
    Text(Vec<u8>),
}

#[derive(Default)]
pub struct Specification {
    flags: Vec<u8>,
    width: usize,
    pub precision: Option<usize>,
    halves: usize,
    longs: usize,
}

/// The text that a format gives. What is no conversion stays as it is written.
pub fn format(pattern: &[u8], mut fetch: impl FnMut(Wanted) -> Argument) -> Vec<u8> {
    let mut output = Vec::new();
    let mut rest = pattern;
    while let Some(start) = rest.iter().position(|&byte| byte == b'%') {
        output.extend(&rest[..start]);
        let inside = rest[start + 1..].iter().take_while(|byte| WITHIN_SPECIFICATION.contains(byte)).count();
        let end = rest.len().min(start + inside + 2);
        let specification = Specification::read(&rest[start + 1..][..inside], &mut fetch);
        let converted =
            rest.get(start + inside + 1).and_then(|&letter| specification.convert(letter, &mut fetch));
        output.extend(converted.as_deref().unwrap_or(&rest[start..end]));
        rest = &rest[end..];
    }
    output.extend(rest);
    output
}

impl Argument {
    /// Its bits, and how many of them count at most.
    fn bits(&self) -> (u64, u32) {
        match *self {
            Argument::Bits(bits) => (bits, 64),
            Argument::Short(bits) => (bits.into(), 32),
            Argument::Text(_) => (0, 64),
        }
    }
}

impl Specification {
    fn read(written: &[u8], fetch: &mut impl FnMut(Wanted) -> Argument) -> Specification {
        let mut read = Specification::default();
        for &byte in written {
            match (byte, &mut read.precision) {
                (b'.', precision) => *precision = Some(0),
                (b'*', precision) => {
                    let given = fetch(Wanted::Word).bits().0 as i32;
                    let size = (given.unsigned_abs() as usize).min(WIDEST);
                    if precision.is_some() {
                        *precision = (given >= 0).then_some(size);
                    } else {
                        read.width = size;
                        read.flags.extend((given < 0).then_some(b'-'));
                    }
                }
                (b'0', None) if read.width == 0 => read.flags.push(byte),
                (b'0'..=b'9', precision) => {
                    let number = precision.as_mut().unwrap_or(&mut read.width);
                    *number = (*number * 10 + usize::from(byte - b'0')).min(WIDEST);
                }
                (b'h', _) => read.halves += 1,
                _ if LONG.contains(&byte) => read.longs += 1 + usize::from(byte == b'j'),
                _ => read.flags.push(byte),
            }
        }
        read
    }

    pub fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn convert(&self, letter: u8, fetch: &mut impl FnMut(Wanted) -> Argument) -> Option<Vec<u8>> {
        let wanted = [Wanted::Word, Wanted::Long, Wanted::Wide][self.longs.min(2)];
        let (prefix, digits, takes_zeros) = match letter {
            b'%' => return Some(vec![letter]),
            b'c' => return Some(self.pad(&[fetch(wanted).bits().0 as u8])),
            b's' => {
                let text =
                    if let Argument::Text(text) = fetch(Wanted::Text) { text } else { b"(null)".into() };
                return Some(self.pad(self.precision.and_then(|most| text.get(..most)).unwrap_or(&text)));
            }
            b'p' => match fetch(Wanted::Long).bits().0 {
                0 => return Some(self.pad(b"(nil)")),
                pointer => ("0x".to_owned(), format!("{pointer:x}"), true),
            },
            _ if INTEGERS.contains(&letter) => {
                let (bits, most) = fetch(wanted).bits();
                let width = if self.longs > 0 { most } else { 32 >> self.halves.min(2) };
                let (prefix, digits) = number::integer(self, letter, bits, width);
                (prefix, digits, self.precision.is_none())
            }
            _ if FLOATS.contains(&letter) => {
                let value = f64::from_bits(fetch(Wanted::Wide).bits().0);
                let (prefix, digits) = number::float(self, letter.to_ascii_lowercase(), value);
                (prefix, digits, value.is_finite())
            }
            _ => return None,
        };
        let fills = takes_zeros && self.has(b'0') && !self.has(b'-');
        let least = if fills { self.width.saturating_sub(prefix.len()) } else { 0 };
        let text = format!("{prefix}{digits:0>least$}");
        Some(self.pad(if letter.is_ascii_uppercase() { text.to_uppercase() } else { text }.as_bytes()))
    }

    fn pad(&self, text: &[u8]) -> Vec<u8> {
        let spaces = vec![b' '; self.width.saturating_sub(text.len())];
        if self.has(b'-') { [text, &spaces] } else { [&spaces, text] }.concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(pattern: &str, arguments: &[Argument], expected: &str) {
        let mut arguments = arguments.iter().cloned();
        let text = format(pattern.as_bytes(), |_| arguments.next().unwrap());
        assert_eq!(String::from_utf8(text).unwrap(), expected, "{pattern}");
    }

    #[test]
    fn integers_follow_c() {
        let check =
            |pattern, value: i64, expected| check(pattern, &vec![Argument::Bits(value as u64); 5], expected);
        check("%d %u %hhu %hx %llx", -1, "-1 4294967295 255 ffff ffffffffffffffff");
        check("%+d|% d|%-4d|%04d|%6.3d", 7, "+7| 7|7   |0007|   007");
        check("%#x %#o %#06X %p %c", 65, "0x41 0101 0X0041 0x41 A");
        check("[%.0d] %#x %p %s", 0, "[] 0 (nil) (null)");
        check("%*d| 100%% %y %", -3, "-3 | 100% %y %");
    }

    #[test]
    fn floats_follow_c() {
        let check = |pattern, value: f64, expected| {
            check(pattern, &vec![Argument::Bits(value.to_bits()); 5], expected)
        };
        check("%5.2f %e %g %a %#g", 1.5, " 1.50 1.500000e+00 1.5 0x1.8p+0 1.50000");
        check("%.0f %#.0f %08.2f %.0a", -2.5, "-2 -2. -0002.50 -0x1p+1");
        check("%g %.3G %.10g", 999_999.5, "1e+06 1E+06 999999.5");
        check("%g %.0e %.2a", 0.000_1, "0.0001 1e-04 0x1.a3p-14");
        check("%g %a %e", 0.0, "0 0x0p+0 0.000000e+00");
        check("%05f %+F", f64::INFINITY, "  inf +INF");
    }
}
