//! Every opcode of the PTX manual: those that are decoded, and those that are refused by name.

use super::{
    Decode, Decoder, asynchronous, bits, cluster, compare, control, convert, encoded, float, hints, image,
    integer, matrix, mbarrier, memory, mixed, signalling, sparsity, tensor_map, tensor_memory, video, warp,
    warpgroup,
};
use crate::diagnostic::Result;
use crate::{ApproxOp, BitOp, FloatOp, IntegerOp, Logic, Op};

/// Decodes an opcode that floats and integers share.
fn either(
    d: &mut Decoder,
    float: fn(&mut Decoder, FloatOp) -> Result<Op>,
    op: FloatOp,
    integer: Decode,
) -> Result<Op> {
    match d.peek_type() {
        _ if mixed::applies(d, op) => mixed::arithmetic(d, op),
        Some(ty) if ty.format().is_some() => float(d, op),
        _ => integer(d),
    }
}

pub fn find(opcode: &str) -> Option<Decode> {
    Some(match opcode {
        "add" => |d| either(d, float::arithmetic, FloatOp::Add, integer::add),
        "sub" => |d| either(d, float::arithmetic, FloatOp::Subtract, integer::add),
        "mul" => |d| either(d, float::arithmetic, FloatOp::Multiply, integer::multiply),
        "mad" => |d| either(d, float::fma, FloatOp::Fma, integer::multiply),
        "div" => |d| either(d, float::divide, FloatOp::Divide, |d| integer::binary(d, IntegerOp::Divide)),
        "abs" => |d| either(d, float::sign, FloatOp::Absolute, |d| integer::sign(d, IntegerOp::Absolute)),
        "neg" => |d| either(d, float::sign, FloatOp::Negate, |d| integer::sign(d, IntegerOp::Negate)),
        "min" => |d| either(d, float::extreme, FloatOp::Minimum, integer::extreme),
        "max" => |d| either(d, float::extreme, FloatOp::Maximum, integer::extreme),

        "addc" | "subc" => integer::add,
        "madc" | "mul24" | "mad24" => integer::multiply,
        "rem" => |d| integer::binary(d, IntegerOp::Remainder),
        "clmad" => integer::clmad,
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
        "fns" => bits::fns,
        "szext" => bits::szext,
        "bmsk" => bits::bmsk,

        "vadd" | "vsub" | "vabsdiff" | "vmin" | "vmax" | "vshl" | "vshr" | "vset" | "vmad" => {
            |d| video::decode(d, 1)
        }
        "vadd2" | "vsub2" | "vavrg2" | "vabsdiff2" | "vmin2" | "vmax2" | "vset2" => |d| video::decode(d, 2),
        "vadd4" | "vsub4" | "vavrg4" | "vabsdiff4" | "vmin4" | "vmax4" | "vset4" => |d| video::decode(d, 4),

        "fma" => |d| either(d, float::fma, FloatOp::Fma, |d| float::fma(d, FloatOp::Fma)),
        "testp" => float::testp,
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
        "spcompress" | "spdecompress" => sparsity::decode,

        "ld" | "ldu" => memory::load,
        "st" => |d| if d.flag("async") { signalling::store(d) } else { memory::store(d) },
        "atom" => memory::atomic,
        "red" => |d| if d.flag("async") { signalling::reduce(d) } else { memory::atomic(d) },
        "cvta" => memory::cvta,
        "isspacep" => memory::isspacep,
        "alloca" | "stacksave" | "stackrestore" => memory::stack,
        "membar" => memory::membar,
        "fence" => memory::fence,
        "cp" => asynchronous::cp,
        "mbarrier" => mbarrier::mbarrier,
        "tensormap" => tensor_map::tensormap,

        "tex" | "tld4" => image::tex,
        "txq" | "suq" => image::query,
        "suld" | "sust" | "sured" => image::surface,

        "bar" | "barrier" => warp::barrier,
        "mapa" => cluster::mapa,
        "getctarank" => cluster::getctarank,
        "clusterlaunchcontrol" => signalling::clusterlaunchcontrol,
        "shfl" => warp::shfl,
        "vote" => warp::vote,
        "activemask" => warp::activemask,
        "match" => warp::matching,
        "redux" => warp::redux,
        "elect" => warp::elect,

        "mma" => |d| if encoded::applies(d) { encoded::multiply(d) } else { matrix::multiply(d) },
        "wmma" => matrix::wmma,
        "ldmatrix" | "stmatrix" | "movmatrix" => matrix::rows,
        "wgmma" => warpgroup::wgmma,
        "tcgen05" => tensor_memory::tcgen05,

        "bra" => control::bra,
        "brx" => control::brx,
        "call" => control::call,
        "ret" => control::ret,
        "exit" => |_| Ok(Op::Exit),
        "trap" | "brkpt" => |_| Ok(Op::Trap),

        "prefetch" => hints::prefetch,
        "prefetchu" => hints::prefetchu,
        "applypriority" => hints::applypriority,
        "discard" => hints::discard,
        "createpolicy" => hints::createpolicy,
        "nanosleep" => hints::nanosleep,
        "pmevent" => hints::pmevent,
        "setmaxnreg" => hints::setmaxnreg,
        "griddepcontrol" => hints::griddepcontrol,
        _ => return None,
    })
}

/// Each with the reason.
pub const UNSUPPORTED_OPCODES: &[(&str, &str)] = &[
    ("fabric", "Vulkan has no fabric between devices"),
    ("istypep", "the handle of a texture, a sampler or a surface does not tell which it is"),
    ("multimem", "Vulkan has no addresses that stand for the memory of several devices"),
];
