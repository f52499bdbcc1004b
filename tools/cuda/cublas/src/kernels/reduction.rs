//! Reduces vectors to one number. For long ones, many blocks each leave a partial state, and a second launch combines those.

use super::fold::{Team, fold};
use super::launch::{Kernel, Launch, arguments};
use super::measure::{Measure, STATE_VALUES};
use super::operand::Vector;
use crate::ptx::Type::{self, U32, U64};
use crate::ptx::{Axis, Value, Writer};

const THREADS: u32 = 256;
/// A block takes this many elements before another is started.
const BLOCK_ELEMENTS: u32 = 16 * THREADS;
const MOST_PARTIALS: u32 = 1024;
const VALUE_BYTES: u32 = 8;
const STATE_BYTES: u32 = STATE_VALUES * VALUE_BYTES;
pub const MOST_SCRATCH_BYTES: u32 = MOST_PARTIALS * STATE_BYTES;

arguments!(x, y, x_step, y_step, partials, result, count);

#[derive(Clone, Copy)]
pub struct Reduction {
    pub measure: Measure,
    pub length: u32,
    pub x: Vector,
    /// Only a dot product reads it.
    pub y: Vector,
    pub result_type: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    measure: Measure,
    ty: Type,
    result_type: Type,
    pass: Pass,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Pass {
    /// From elements to the result.
    Whole,
    /// From elements to partial states.
    First,
    /// From those to the result.
    Second,
}

impl Reduction {
    pub fn scratch_bytes(&self) -> u32 {
        if self.blocks() == 1 { 0 } else { self.blocks() * STATE_BYTES }
    }

    pub fn launches(self, scratch: u64, result: u64) -> Vec<Launch<Variant>> {
        let launch = |pass, blocks, count: u32| {
            let kernel =
                Variant { measure: self.measure, ty: self.x.ty, result_type: self.result_type, pass };
            let arguments = Arguments {
                x: self.x.batch.base(0),
                y: self.y.batch.base(0),
                x_step: self.x.step,
                y_step: self.y.step,
                partials: scratch,
                result,
                count: count.into(),
            };
            Launch { kernel, grid: [blocks, 1, 1], arguments: arguments.in_order() }
        };
        match self.blocks() {
            1 => vec![launch(Pass::Whole, 1, self.length)],
            blocks => vec![launch(Pass::First, blocks, self.length), launch(Pass::Second, 1, blocks)],
        }
    }

    fn blocks(&self) -> u32 {
        self.length.div_ceil(BLOCK_ELEMENTS).clamp(1, MOST_PARTIALS)
    }
}

impl Kernel for Variant {
    fn name(&self) -> String {
        format!("cublas_{:?}_{}_{:?}", self.measure, self.ty, self.pass).to_lowercase()
    }

    fn threads(&self) -> u32 {
        THREADS
    }

    fn write<'w>(&self, w: &'w Writer) {
        let Variant { measure, ty, result_type, pass } = *self;
        let arguments = Arguments::declare(w);
        let state = measure.start(w, ty.arithmetic());
        let partial = |index: Value<'w>| {
            let start = arguments.partials.read(U64) + index * STATE_BYTES;
            state.iter().zip(0..).map(move |(&value, place)| (start + place * VALUE_BYTES, value))
        };

        let first = w.block(Axis::X) * THREADS + w.thread();
        w.repeat(first, arguments.count.read(U32), w.blocks(Axis::X) * THREADS, |index| match pass {
            Pass::Whole | Pass::First => {
                let read =
                    |start: Value<'w>, step: Value<'w>| (start + step * index).load(ty).to(ty.arithmetic());
                let x = read(arguments.x.read(U64), arguments.x_step.read(U64));
                measure.add_element(&state, index, x, || {
                    read(arguments.y.read(U64), arguments.y_step.read(U64))
                });
            }
            Pass::Second => {
                let other = Vec::from_iter(partial(index).map(|(address, own)| address.load(own.ty)));
                measure.add_state(&state, &other);
            }
        });
        let block = Team { size: THREADS, rank: w.thread(), spacing: 1 };
        fold(block, THREADS, &state, |other| measure.add_state(&state, other));

        w.when(w.thread().is_zero(), || match pass {
            Pass::Whole | Pass::Second => {
                arguments.result.read(U64).store(measure.result(&state).to(result_type))
            }
            Pass::First => partial(w.block(Axis::X)).for_each(|(address, value)| address.store(value)),
        });
    }
}
