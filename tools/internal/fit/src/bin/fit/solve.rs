//! Finds integer coefficients that agree with every observation.
//!
//! A row has some 100,000 observations, so least squares land within a unit of its linear and quadratic
//! coefficients. Given those, each observation bounds the constant term, and only the right pair leaves room.

use std::ops::Range;

use ptxvk_fit::Result;

use crate::observe::Observation;

/// The bits of the constant term that all rows share.
const BIAS_BITS: u32 = 13;

pub struct Table {
    pub bias: i64,
    /// The constant, linear and quadratic coefficients.
    pub rows: Vec<[i64; 3]>,
}

struct Row {
    constants: Range<i64>,
    linear: i64,
    quadratic: i64,
}

pub fn table(observations: &[Vec<Observation>]) -> Result<Table> {
    let squares: Vec<_> = (0..1 << 17).map(inexact_square).collect();
    let solve =
        |(index, seen): (usize, &Vec<_>)| row(seen, &squares).ok_or(format!("no parabola fits row {index}"));
    let rows = observations.iter().enumerate().map(solve).collect::<std::result::Result<Vec<_>, _>>()?;
    let with_bias = |bias| {
        let split = |row: &Row| {
            let constant = (row.constants.end - 1 - bias) >> BIAS_BITS;
            row.constants.contains(&(constant << BIAS_BITS | bias)).then_some([
                constant,
                row.linear,
                row.quadratic,
            ])
        };
        Some(Table { bias, rows: rows.iter().map(split).collect::<Option<_>>()? })
    };
    Ok((0..1 << BIAS_BITS).find_map(with_bias).ok_or("no bias suits every row")?)
}

fn row(seen: &[Observation], squares: &[i64]) -> Option<Row> {
    let [linear, quadratic] = least_squares(seen, squares).map(|estimate| estimate.round() as i64);
    let near = |estimate: i64| [0, -1, 1].into_iter().filter_map(move |step| estimate.checked_add(step));
    let mut pairs = near(linear).flat_map(|linear| near(quadratic).map(move |quadratic| (linear, quadratic)));
    pairs.find_map(|(linear, quadratic)| {
        let constants = seen.iter().try_fold(i64::MIN..i64::MAX, |room, Observation { k, values }| {
            let terms = linear * i64::from(*k) + quadratic * squares[*k as usize];
            let room = room.start.max(values.start - terms)..room.end.min(values.end - terms);
            (!room.is_empty()).then_some(room)
        })?;
        Some(Row { constants, linear, quadratic })
    })
}

/// The factors of `k` and of its inexact square. An observation counts for more the narrower it is.
fn least_squares(seen: &[Observation], squares: &[i64]) -> [f64; 2] {
    let points = seen.iter().map(|Observation { k, values }| {
        let weight = ((values.end - values.start).max(1 << 10) as f64).powi(-2);
        (weight, [f64::from(*k), squares[*k as usize] as f64, (values.start + values.end) as f64 / 2.0])
    });
    let sum = |term: &dyn Fn([f64; 3]) -> f64| {
        points.clone().map(|(weight, point)| weight * term(point)).sum::<f64>()
    };
    let total = sum(&|_| 1.0);
    let mean = [0, 1, 2].map(|axis| sum(&|point| point[axis]) / total);
    let [kk, kq, qq, kv, qv] = [(0, 0), (0, 1), (1, 1), (0, 2), (1, 2)]
        .map(|(a, b)| sum(&|point| (point[a] - mean[a]) * (point[b] - mean[b])));
    let determinant = kk * qq - kq * kq;
    [(kv * qq - qv * kq) / determinant, (qv * kk - kv * kq) / determinant]
}

/// k² / 2^19 without the partial products below 2^19. Bit `i` meets itself, and twice each bit above it.
fn inexact_square(k: i64) -> i64 {
    let products = |i: u32| (1 << (2 * i) >> 19) + (k >> (i + 1) << (2 * i + 2) >> 19);
    (0..17).filter(|i| k >> i & 1 == 1).map(products).sum()
}
