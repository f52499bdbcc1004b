//! The simulator bites: each test takes one thing out of a module that is right, and the result goes wrong.

use ptxvk_runtime::{Device, Shape};
use ptxvk_translator::Kernel;
use rspirv::binary::Assemble;
use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{Decoration, ExecutionMode, GlslStd450Op, MemoryAccess, MemorySemantics, Op};

use super::{Gpu, launch, on};
use crate::support::both::{Trial, kernel};

/// Each thread reads the word of a thread in another warp, through shared memory.
const THROUGH_SHARED: &str = "
    .shared .align 4 .b32 words[128];
    mov.u32 %r0, words;
    mad.lo.u32 %r1, %t, 4, %r0;
    st.shared.u32 [%r1], %t;
    bar.sync 0;
    xor.b32 %r2, %t, 64;
    mad.lo.u32 %r2, %r2, 4, %r0;
    ld.shared.u32 %out, [%r2];";

/// The same through global memory.
const THROUGH_GLOBAL: &str = "
    st.global.u32 [%own + 512], %t;
    bar.sync 0;
    xor.b32 %r2, %t, 64;
    mad.wide.u32 %d0, %r2, 4, %data;
    ld.global.u32 %out, [%d0 + 512];";

/// Each block writes a row, and the last one to finish adds up the columns.
pub const BETWEEN_BLOCKS: &str = "
    .shared .align 4 .b32 ticket;
    mov.u32 %r0, %ctaid.x;
    mad.wide.u32 %d0, %r0, 512, %own;
    st.global.u32 [%d0 + 512], %t;
    bar.sync 0;
    setp.eq.u32 %p0, %t, 0;
    @%p0 atom.acq_rel.gpu.global.inc.u32 %r1, [%data + 2048], 1;
    @%p0 st.shared.u32 [ticket], %r1;
    bar.sync 0;
    ld.shared.u32 %r1, [ticket];
    setp.ne.u32 %p0, %r1, 1;
    @%p0 ret;
    ld.global.u32 %r2, [%own + 512];
    ld.global.u32 %r3, [%own + 1024];
    add.u32 %out, %r2, %r3;";

/// Each warp takes one of two arms. In both, its lanes part for a loop and then shuffle.
pub const DIVERGENT_WARPS: &str = "
    and.b32 %r0, %t, 64;
    setp.eq.u32 %p0, %r0, 0;
    @%p0 bra other;
first:
    mad.lo.u32 %r1, %r1, 3, 7;
    setp.lt.u32 %p1, %r1, %lane;
    @%p1 bra first;
    shfl.sync.bfly.b32 %out, %r1, 19, 31, -1;
    bra done;
other:
    mad.lo.u32 %r1, %r1, 2, 1;
    setp.lt.u32 %p1, %r1, %lane;
    @%p1 bra other;
    shfl.sync.down.b32 %out, %r1, 5, 31, -1;
done:";

/// Insists that the module gives the interpreter's result, and the mutant another.
fn is_caught(body: &str, blocks: u32, mutate: fn(&mut dr::Module)) {
    let gpus = ["nvidia", "amd", "mali"]
        .into_iter()
        .zip(1..)
        .map(|(profile, seed)| Gpu::new(profile).with("SEED", seed));
    on(gpus, |_, device: Device| {
        let mut trial = Trial::new(&[&kernel("", body)], 128, vec![0; 513]);
        trial.shape = Shape::linear(blocks, 128);
        let (expected, _) = trial.interpret().unwrap();
        let Trial { module, shape, data, mut options, .. } = trial;
        options.block = Some(shape.block);
        let intact = module.translate("k", &options).unwrap();

        let mut parts = dr::load_words(&intact.spirv).unwrap();
        mutate(&mut parts);
        let mutant = Kernel::new(parts.assemble(), intact.description.clone());
        assert_ne!(mutant.spirv, intact.spirv, "there was nothing to take out");
        let run = |stored| launch(&device, &device.load_translated(vec![stored])?.kernel("k")?, shape, &data);
        assert_eq!(run(intact).unwrap(), expected);
        assert_ne!(run(mutant).unwrap(), expected);
    });
}

fn operands(module: &mut dr::Module) -> impl Iterator<Item = &mut Operand> {
    module.all_inst_iter_mut().flat_map(|instruction| &mut instruction.operands)
}

/// Gives every instruction's semantics a new constant without these bits.
fn clear_semantics(module: &mut dr::Module, bits: MemorySemantics) {
    let (constants, mut added) = (module.types_global_values.clone(), Vec::new());
    let mut bound = module.header.as_ref().unwrap().bound;
    for operand in operands(module) {
        let Operand::IdMemorySemantics(id) = operand else { continue };
        let old = constants.iter().find(|constant| constant.result_id == Some(*id)).unwrap();
        let value = Operand::LiteralBit32(old.operands[0].unwrap_literal_bit32() & !bits.bits());
        added.push(Instruction::new(Op::Constant, old.result_type, Some(bound), vec![value]));
        *id = bound;
        bound += 1;
    }
    module.types_global_values.extend(added);
    module.header.as_mut().unwrap().bound = bound;
}

fn make_private(module: &mut dr::Module) {
    for operand in operands(module) {
        if let Operand::MemoryAccess(flags) = operand {
            flags.remove(MemoryAccess::NON_PRIVATE_POINTER);
        }
    }
}

#[test]
fn without_the_reconvergence_mode() {
    is_caught(DIVERGENT_WARPS, 1, |module| {
        let modes = [ExecutionMode::SubgroupUniformControlFlowKHR, ExecutionMode::MaximallyReconvergesKHR];
        module
            .execution_modes
            .retain(|declared| !modes.contains(&declared.operands[1].unwrap_execution_mode()));
    });
}

#[test]
fn without_non_private_pointers_in_a_block() {
    is_caught(THROUGH_SHARED, 1, make_private);
}

#[test]
fn without_non_private_pointers_between_blocks() {
    is_caught(BETWEEN_BLOCKS, 2, make_private);
}

#[test]
fn without_make_available() {
    is_caught(THROUGH_GLOBAL, 1, |module| clear_semantics(module, MemorySemantics::MAKE_AVAILABLE));
}

#[test]
fn without_make_visible() {
    is_caught(THROUGH_GLOBAL, 1, |module| clear_semantics(module, MemorySemantics::MAKE_VISIBLE));
}

#[test]
fn without_a_barriers_workgroup_memory() {
    is_caught(THROUGH_SHARED, 1, |module| clear_semantics(module, MemorySemantics::WORKGROUP_MEMORY));
}

#[test]
fn without_a_barriers_uniform_memory() {
    is_caught(THROUGH_GLOBAL, 1, |module| clear_semantics(module, MemorySemantics::UNIFORM_MEMORY));
}

/// One thread's release would publish the others' writes only through an availability chain.
#[test]
fn without_the_fences_around_a_barrier() {
    is_caught(BETWEEN_BLOCKS, 2, |module| {
        let blocks = module.functions.iter_mut().flat_map(|function| &mut function.blocks);
        blocks.for_each(|block| block.instructions.retain(|found| found.class.opcode != Op::MemoryBarrier));
    });
}

#[test]
fn without_no_contraction() {
    let body = "
        cvt.rn.f32.u32 %r0, %t;
        add.rn.f32 %r1, %r0, 0f4c000000;
        sub.rn.f32 %out, %r1, 0f4c000000;";
    is_caught(body, 1, |module| {
        module
            .annotations
            .retain(|annotation| !annotation.operands.contains(&Decoration::NoContraction.into()));
    });
}

#[test]
fn without_the_clamp_of_a_shift() {
    is_caught("not.b32 %r0, %t; shr.s32 %out, %r0, %t;", 1, |module| {
        let minimum = Operand::LiteralExtInstInteger(GlslStd450Op::UMin as u32);
        for clamp in module.all_inst_iter_mut().filter(|found| found.operands.get(1) == Some(&minimum)) {
            clamp.operands[3] = clamp.operands[2].clone();
        }
    });
}
