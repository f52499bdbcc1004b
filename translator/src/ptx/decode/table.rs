//! Every opcode of the PTX manual: those that are decoded, and those that are refused by name.

use super::{Decode, Decoder, bits, compare, control, convert, float, integer, memory};
use crate::ptx::{ApproxOp, BitOp, FloatOp, IntegerOp, Logic, Op, Type};

/// Whether an opcode that integers and floats share has a float type here.
fn is_float(d: &Decoder) -> bool {
    d.peek_type().and_then(Type::format).is_some()
}

pub fn find(opcode: &str) -> Option<Decode> {
    Some(match opcode {
        "add" => |d| if is_float(d) { float::arithmetic(d, FloatOp::Add) } else { integer::add(d) },
        "sub" => |d| if is_float(d) { float::arithmetic(d, FloatOp::Subtract) } else { integer::add(d) },
        "mul" => |d| if is_float(d) { float::arithmetic(d, FloatOp::Multiply) } else { integer::multiply(d) },
        "mad" => |d| if is_float(d) { float::fma(d) } else { integer::multiply(d) },
        "div" => |d| if is_float(d) { float::divide(d) } else { integer::binary(d, IntegerOp::Divide) },
        "abs" => |d| {
            if is_float(d) {
                float::sign(d, FloatOp::Absolute)
            } else {
                integer::sign(d, IntegerOp::Absolute)
            }
        },
        "neg" => |d| {
            if is_float(d) { float::sign(d, FloatOp::Negate) } else { integer::sign(d, IntegerOp::Negate) }
        },
        "min" => |d| {
            if is_float(d) {
                float::extreme(d, FloatOp::Minimum)
            } else {
                integer::binary(d, IntegerOp::Minimum)
            }
        },
        "max" => |d| {
            if is_float(d) {
                float::extreme(d, FloatOp::Maximum)
            } else {
                integer::binary(d, IntegerOp::Maximum)
            }
        },

        "addc" | "subc" => integer::add,
        "madc" | "mul24" | "mad24" => integer::multiply,
        "rem" => |d| integer::binary(d, IntegerOp::Remainder),
        "sad" => integer::sad,
        "dp4a" | "dp2a" => integer::dot,

        "and" => |d| bits::logic(d, BitOp::Logic(Logic::And), 2),
        "or" => |d| bits::logic(d, BitOp::Logic(Logic::Or), 2),
        "xor" => |d| bits::logic(d, BitOp::Logic(Logic::Xor), 2),
        "not" => |d| bits::logic(d, BitOp::Not, 1),
        "cnot" => |d| bits::logic(d, BitOp::IsZero, 1),
        "lop3" => bits::lop3,
        "shl" => bits::shl,
        "shr" => bits::shr,
        "shf" => bits::shf,
        "popc" => |d| bits::count(d, BitOp::Count),
        "clz" => |d| bits::count(d, BitOp::LeadingZeros),
        "bfind" => bits::bfind,
        "brev" => bits::brev,
        "bfe" => bits::bfe,
        "bfi" => bits::bfi,
        "prmt" => bits::prmt,

        "fma" => float::fma,
        "copysign" => float::copysign,
        "rcp" => |d| float::root(d, FloatOp::Reciprocal, ApproxOp::Reciprocal),
        "sqrt" => |d| float::root(d, FloatOp::Sqrt, ApproxOp::Sqrt),
        "rsqrt" => |d| float::approx(d, ApproxOp::ReciprocalSqrt),
        "ex2" => |d| float::approx(d, ApproxOp::Exp2),
        "lg2" => |d| float::approx(d, ApproxOp::Log2),
        "sin" => |d| float::approx(d, ApproxOp::Sin),
        "cos" => |d| float::approx(d, ApproxOp::Cos),
        "tanh" => |d| float::approx(d, ApproxOp::Tanh),

        "setp" => compare::setp,
        "set" => compare::set,
        "selp" => compare::selp,
        "slct" => compare::slct,

        "mov" => convert::mov,
        "cvt" => convert::cvt,

        "ld" | "ldu" => memory::load,
        "st" => memory::store,
        "atom" | "red" => memory::atomic,
        "cvta" => memory::cvta,
        "isspacep" => memory::isspacep,
        "prefetch" | "prefetchu" => memory::prefetch,
        "membar" => memory::membar,
        "fence" => memory::fence,
        "tex" => memory::tex,

        "bra" => control::bra,
        "call" => control::call,
        "ret" => |d| control::leave(d, Op::Return),
        "exit" => |d| control::leave(d, Op::Exit),
        "trap" => |_| Ok(Op::Trap),
        "bar" | "barrier" => control::barrier,
        "nanosleep" => control::nanosleep,
        _ => return None,
    })
}

pub const UNSUPPORTED_OPCODES: &[&str] = &[
    "activemask",
    "alloca",
    "applypriority",
    "bmsk",
    "brkpt",
    "brx",
    "clmad",
    "clusterlaunchcontrol",
    "cp",
    "createpolicy",
    "discard",
    "elect",
    "fabric",
    "fns",
    "getctarank",
    "griddepcontrol",
    "istypep",
    "ldmatrix",
    "mapa",
    "match",
    "mbarrier",
    "mma",
    "movmatrix",
    "multimem",
    "pmevent",
    "redux",
    "setmaxnreg",
    "shfl",
    "stackrestore",
    "stacksave",
    "stmatrix",
    "suld",
    "suq",
    "sured",
    "sust",
    "szext",
    "tcgen05",
    "tensormap",
    "testp",
    "tld4",
    "txq",
    "vabsdiff",
    "vabsdiff2",
    "vabsdiff4",
    "vadd",
    "vadd2",
    "vadd4",
    "vavrg2",
    "vavrg4",
    "vmad",
    "vmax",
    "vmax2",
    "vmax4",
    "vmin",
    "vmin2",
    "vmin4",
    "vote",
    "vset",
    "vset2",
    "vset4",
    "vshl",
    "vshr",
    "vsub",
    "vsub2",
    "vsub4",
    "wgmma",
    "wmma",
];

/// Modifiers that the manual gives to some decoded opcode, and that have no translation.
pub const UNSUPPORTED_MODIFIERS: &[&str] = &[
    "2dms",
    "3d",
    "NaN",
    "a1d",
    "a2d",
    "a2dms",
    "acube",
    "arrive",
    "async",
    "b128",
    "b4e",
    "bf16",
    "bf16x2",
    "bulk",
    "cluster",
    "cube",
    "e2m1x2",
    "e2m3x2",
    "e3m2x2",
    "e4m3x2",
    "e5m2x2",
    "ecl",
    "ecr",
    "f16",
    "f16x2",
    "f32x2",
    "f4e",
    "grad",
    "level",
    "mbarrier_init",
    "mmio",
    "noftz",
    "oob",
    "pack",
    "proxy",
    "rc16",
    "rc8",
    "red",
    "relu",
    "rna",
    "rs",
    "s16x2",
    "satfinite",
    "shared::cluster",
    "tensormap",
    "tf32",
    "u16x2",
    "ue8m0x2",
    "unified",
    "wait",
    "warp",
    "xorsign",
];
