//! The digits of numbers, in lower case, each after a prefix that holds the sign and the base.

use super::format::Specification;

fn sign(specification: &Specification, is_negative: bool) -> String {
    let shown = [(is_negative, "-"), (specification.has(b'+'), "+"), (specification.has(b' '), " ")];
    shown.into_iter().find(|sign| sign.0).map_or("", |sign| sign.1).to_owned()
}

/// Of the low `width` bits.
pub fn integer(specification: &Specification, letter: u8, bits: u64, width: u32) -> (String, String) {
    let raised = bits << (64 - width);
    let signed = raised as i64 >> (64 - width);
    let unsigned = raised >> (64 - width);
    let shows_base = specification.has(b'#');
    let (prefix, digits) = match letter {
        b'd' | b'i' => (sign(specification, signed < 0), signed.unsigned_abs().to_string()),
        b'u' => (String::new(), unsigned.to_string()),
        b'o' => (String::new(), format!("{unsigned:o}")),
        _ => (if shows_base && unsigned != 0 { "0x" } else { "" }.to_owned(), format!("{unsigned:x}")),
    };
    let digits = digits.trim_start_matches('0');
    let least =
        specification.precision.unwrap_or(1).max(digits.len() + usize::from(shows_base && letter == b'o'));
    (prefix, format!("{digits:0>least$}"))
}

pub fn float(specification: &Specification, letter: u8, value: f64) -> (String, String) {
    let mut prefix = sign(specification, value.is_sign_negative());
    let size = value.abs();
    let precision = specification.precision.unwrap_or(6);
    let keeps_point = specification.has(b'#');
    let (mut digits, exponent) = match letter {
        _ if !size.is_finite() => return (prefix, size.to_string().to_lowercase()),
        b'f' => (format!("{size:.precision$}"), String::new()),
        b'e' => scientific(size, precision),
        b'g' => {
            let (digits, exponent) = scientific(size, precision.max(1) - 1);
            match (exponent[1..].parse().unwrap_or(0), precision.max(1) as i32) {
                (power @ -4.., significant) if power < significant => {
                    (format!("{size:.*}", (significant - 1 - power) as usize), String::new())
                }
                _ => (digits, exponent),
            }
        }
        _ => {
            prefix += "0x";
            hexadecimal(size, specification.precision.unwrap_or(13))
        }
    };
    let drops_zeros =
        (letter == b'g' && !keeps_point) || (letter == b'a' && specification.precision.is_none());
    if drops_zeros && digits.contains('.') {
        digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
    }
    let point = if keeps_point && !digits.contains('.') { "." } else { "" };
    (prefix, digits + point + &exponent)
}

fn scientific(size: f64, precision: usize) -> (String, String) {
    let text = format!("{size:.precision$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or_default();
    (digits.to_owned(), format!("e{:+03}", exponent.parse().unwrap_or(0)))
}

fn hexadecimal(size: f64, precision: usize) -> (String, String) {
    let field = size.to_bits() >> 52;
    let kept = precision.min(13);
    let significand = size.to_bits() - (field.saturating_sub(1) << 52);
    let rounded = (significand as f64 / 16_f64.powi(13 - kept as i32)).round_ties_even() as u64;
    let mut digits = format!("{:0<1$}", format!("{rounded:00$x}", kept + 1), precision + 1);
    if precision > 0 {
        digits.insert(1, '.');
    }
    (digits, format!("p{:+}", if size == 0.0 { 0 } else { field.max(1) as i32 - 1023 }))
}
