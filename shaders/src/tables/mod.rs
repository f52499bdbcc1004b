//! The tables behind the exact `.approx` instructions.
//!
//! NVIDIA's special function unit is the quadratic interpolator of Oberman and Siu, "A High-Performance
//! Area-Efficient Multifunction Interpolator" (ARITH 2005). The top bits of a *position* pick a row, and its
//! low 17 bits are `k`. With `q` an inexact `k² / 2^19`, the function's value in units of 2^-40 is
//!
//! ```text
//! constant · 2^13 + bias + linear · k + quadratic · q
//! ```

#[rustfmt::skip]
mod fitted;

/// The parabola that stands for a function between two neighbouring points.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// Has 29 bits.
    pub constant: u32,
    /// Has 19 bits.
    pub linear: i32,
    /// The factor of the inexact square.
    pub quadratic: i16,
}

/// A function's rows, at equal steps of its position.
#[derive(Clone, Copy, Debug)]
pub struct Table {
    /// The low 13 bits of the constant term, which are the same in every row.
    pub bias: u32,
    /// 64 or 128 rows.
    pub rows: &'static [Row],
}

/// A function that has a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    /// 1/x on [1, 2), in 128 rows.
    Reciprocal,
    /// The square root on [1, 2) and then on [2, 4), in 64 rows each.
    Sqrt,
    /// Its reciprocal, likewise.
    ReciprocalSqrt,
    /// 2^x on [0, 1), in 64 rows.
    Exp2,
    /// The binary logarithm on [1, 2), in 64 rows.
    Log2,
    /// The sine on the first quadrant, in 64 rows.
    Sine,
}

/// The size of a row in [`packed`].
pub const ROW_BYTES: u64 = 8;

impl Function {
    const ALL: [Function; 6] =
        [Self::Reciprocal, Self::Sqrt, Self::ReciprocalSqrt, Self::Exp2, Self::Log2, Self::Sine];

    /// Its table.
    pub const fn table(self) -> Table {
        match self {
            Self::Reciprocal => fitted::RCP,
            Self::Sqrt => fitted::SQRT,
            Self::ReciprocalSqrt => fitted::RSQRT,
            Self::Exp2 => fitted::EX2,
            Self::Log2 => fitted::LG2,
            Self::Sine => fitted::SIN,
        }
    }

    /// The byte at which its rows start in [`packed`].
    pub fn offset(self) -> u64 {
        let before = Self::ALL.into_iter().take_while(|&other| other != self);
        before.map(|other| other.table().rows.len() as u64 * ROW_BYTES).sum()
    }
}

/// All rows as the routines read them: each is one little-endian integer, so that it takes one load.
pub fn packed() -> Vec<u8> {
    let pack = |row: &Row| {
        u64::from(row.constant) | u64::from(row.quadratic as u16) << 29 | (row.linear as u64) << 45
    };
    Function::ALL
        .iter()
        .flat_map(|function| function.table().rows)
        .map(pack)
        .flat_map(u64::to_le_bytes)
        .collect()
}

const fn row(constant: u32, linear: i32, quadratic: i16) -> Row {
    assert!(constant < 1 << 29 && linear.unsigned_abs() < 1 << 18, "a row must fit its packed form");
    let low_terms = ((linear.unsigned_abs() as u64 + 1) << 13) + ((quadratic.unsigned_abs() as u64) << 15);
    assert!(low_terms < 1 << 31, "the routines add these in 32 bits");
    Row { constant, linear, quadratic }
}
