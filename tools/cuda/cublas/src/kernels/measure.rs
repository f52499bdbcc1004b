//! What a reduction finds out about vectors, as a state that elements and other states are added to.

use crate::ptx::{Type, Value, Writer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Measure {
    Dot,
    Asum,
    /// Its state is three sums: of small squares, of middling ones and of large ones.
    Nrm2,
    /// The state of these two is a magnitude, and its index.
    Amax,
    Amin,
}

/// The most values in a state.
pub const STATE_VALUES: u32 = 3;

/// The index of no element. Counted from one, it is zero.
const NO_INDEX: u32 = u32::MAX;

impl Measure {
    /// The state of no elements.
    pub fn start(self, w: &Writer, ty: Type) -> Vec<Value<'_>> {
        match self {
            Measure::Dot | Measure::Asum => w.zeros(ty, 1),
            Measure::Nrm2 => w.zeros(ty, 3),
            Measure::Amax | Measure::Amin => vec![self.worst(w.zero(ty)), w.bits(Type::U32, NO_INDEX.into())],
        }
    }

    pub fn add_element<'w>(
        self,
        state: &[Value<'w>],
        index: Value<'w>,
        x: Value<'w>,
        y: impl Fn() -> Value<'w>,
    ) {
        match self {
            Measure::Dot => state[0].set(x.mul_add(y(), state[0])),
            Measure::Asum => state[0].set(state[0] + x.abs()),
            Measure::Nrm2 => add_square(state, x.abs()),
            Measure::Amax | Measure::Amin => {
                let is_number = x.eq(x);
                self.add_state(state, &[is_number.select(x.abs(), self.worst(x)), index]);
            }
        }
    }

    pub fn add_state<'w>(self, state: &[Value<'w>], other: &[Value<'w>]) {
        let is_better = match self {
            Measure::Dot | Measure::Asum | Measure::Nrm2 => {
                return state.iter().zip(other).for_each(|(&own, &other)| own.set(own + other));
            }
            Measure::Amax => state[0].lt(other[0]),
            Measure::Amin => other[0].lt(state[0]),
        };
        let wins = is_better | other[0].eq(state[0]) & other[1].lt(state[1]);
        state.iter().zip(other).for_each(|(&own, &other)| own.set(wins.select(other, own)));
    }

    pub fn result<'w>(self, state: &[Value<'w>]) -> Value<'w> {
        match self {
            Measure::Dot | Measure::Asum => state[0],
            Measure::Nrm2 => root_of_squares(state),
            Measure::Amax | Measure::Amin => state[1] + 1,
        }
    }

    /// A magnitude that beats no other.
    fn worst(self, like: Value) -> Value {
        like.like(if self == Measure::Amin { f64::INFINITY } else { -1.0 })
    }
}

/// Keeps squares from overflowing and from underflowing, after Blue (1978) and Anderson's Algorithm 978 (2017).
struct Scaling<'w> {
    small_below: Value<'w>,
    large_above: Value<'w>,
    up: Value<'w>,
    down: Value<'w>,
}

impl<'w> Scaling<'w> {
    fn new(like: Value<'w>) -> Self {
        let exponents = if like.ty == Type::F64 { [-511, 486, 537, -538] } else { [-63, 52, 75, -76] };
        let [small_below, large_above, up, down] = exponents.map(|exponent| like.like(2_f64.powi(exponent)));
        Scaling { small_below, large_above, up, down }
    }
}

fn add_square<'w>(sums: &[Value<'w>], magnitude: Value<'w>) {
    let Scaling { small_below, large_above, up, down } = Scaling::new(magnitude);
    let zero = magnitude.like(0);
    let is_small = magnitude.lt(small_below);
    let is_large = large_above.lt(magnitude);
    let parts = [
        is_small.select(magnitude, zero) * up,
        (is_small | is_large).select(zero, magnitude),
        is_large.select(magnitude, zero) * down,
    ];
    sums.iter().zip(parts).for_each(|(&sum, part)| sum.set(part.mul_add(part, sum)));
}

fn root_of_squares<'w>(sums: &[Value<'w>]) -> Value<'w> {
    let (small, middling, large) = (sums[0], sums[1], sums[2]);
    let Scaling { small_below, up, down, .. } = Scaling::new(small);
    let has_large = large.is_nonzero();
    // Otherwise the small squares are less than half a last place of the others.
    let needs_small = middling.lt(small_below);
    let scale = has_large.select(down, needs_small.select(up, small.like(1)));
    let scaled = has_large.select(large, needs_small.select(small, small.like(0)));
    (middling * scale).mul_add(scale, scaled).sqrt() / scale
}
