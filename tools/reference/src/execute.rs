//! The instructions that a thread runs by itself.

use ptxvk_abi::fault::FaultKind;
use ptxvk_ptx::{Instruction, Label, Op};
use smallvec::smallvec;

use crate::access::{is_in_space, window};
use crate::block::Context;
use crate::memory::LOCAL_WINDOW;
use crate::thread::{State, Thread, Values};
use crate::{Result, bits, convert, float, image, integer, join, video};

/// The results of an instruction that depends on nothing but its sources and the carry flag.
pub fn compute(instruction: &Instruction, sources: &[u64], carry: &mut bool) -> Option<Values> {
    let ty = || instruction.sources[0].ty;
    Some(smallvec![match instruction.op {
        Op::Integer(op) => integer::compute(op, instruction, sources, carry),
        Op::Bits(op) => return Some(bits::compute(op, ty(), sources).into()),
        Op::Float(op, mode) => float::compute(op, mode, ty(), sources),
        Op::Test(class) => float::test(class, ty(), sources[0]).into(),
        Op::Compare { relations, flush, combine } =>
            return Some(float::set(relations, flush, combine, instruction, sources).into()),
        Op::Select => sources[usize::from(sources[2] == 0)],
        Op::SelectBySign { flush } => {
            let order = float::order(instruction.sources[2].ty, flush, sources[2], 0);
            sources[usize::from(!order.is_some_and(|order| order.is_ge()))]
        }
        Op::Convert(conversion) => convert::compute(conversion, instruction.results[0].ty, ty(), sources),
        Op::Pack { bits, signed } => convert::pack(bits, signed, sources),
        Op::Video(video) => video::compute(&video, instruction, sources),
        Op::Move =>
            return Some(regroup(instruction, sources, ty().bits(), instruction.results[0].ty.bits())),
        _ => return None,
    }])
}

/// `mov`, between sources and results of these widths.
pub fn regroup(instruction: &Instruction, sources: &[u64], from: u32, to: u32) -> Values {
    let count = instruction.results.len();
    if sources.len() > count {
        return sources
            .chunks(sources.len() / count)
            .map(|pieces| join(pieces.iter().copied(), from))
            .collect();
    }
    let pieces = (count / sources.len()) as u32;
    sources.iter().flat_map(|&whole| (0..pieces).map(move |index| whole >> (index * to))).collect()
}

impl Thread {
    /// Whether its next instruction is one that it runs.
    pub fn passes_guard(&mut self, context: &Context, instruction: &Instruction) -> bool {
        instruction.guard.is_none_or(|guard| self.read(context, guard) != 0)
    }

    pub fn execute(&mut self, context: &mut Context, instruction: &Instruction) -> Result<()> {
        let sources = self.sources(context, instruction);
        match instruction.op {
            Op::Branch(label) => self.branch(context, label),
            Op::BranchIndexed { first, count } if sources[0] < count as u64 => {
                self.branch(context, Label::from_u32(first.as_u32() + sources[0] as u32));
            }
            Op::BranchIndexed { .. } => return Err(FaultKind::BadTarget.into()),
            Op::Call(_) | Op::CallIndirect => self.call(context, instruction, &sources)?,
            Op::Return => self.leave_function(context)?,
            Op::Exit => self.state = State::Exited,
            Op::Trap => return Err(FaultKind::Trap.into()),
            Op::Barrier { .. } => self.state = State::Gathering(sources[0] as usize % 16),
            Op::Warp { masked: true, .. } => self.state = State::Meeting(sources[sources.len() - 1] as u32),
            Op::Warp { .. } | Op::Matrix(_) => self.state = State::Meeting(u32::MAX),
            _ => {
                let results = compute(instruction, &sources, &mut self.carry)
                    .map_or_else(|| self.act(context, instruction, &sources), Ok)?;
                context.watch(|checker, launch| checker.after(launch, self, instruction, &sources));
                self.complete(context.launch, instruction, &results);
            }
        }
        Ok(())
    }

    /// The instructions that involve memory.
    fn act(&mut self, context: &mut Context, instruction: &Instruction, sources: &[u64]) -> Result<Values> {
        let count = instruction.results.len();
        Ok(smallvec![match instruction.op {
            Op::ToGeneric(space) => window(space, sources[0]).wrapping_add(sources[0]),
            Op::FromGeneric(space) =>
                sources[0].wrapping_sub(window(space, sources[0].wrapping_sub(LOCAL_WINDOW))),
            Op::IsSpace(space) => is_in_space(context.launch, space, sources[0]).into(),
            Op::Load(access) =>
                return self.load(
                    context,
                    access,
                    sources[0],
                    instruction.results[0].ty.bytes() as usize,
                    count
                ),
            Op::Store(access) => self
                .store(context, access, sources[0], instruction.sources[1].ty.bytes() as usize, &sources[1..])
                .map(|()| 0)?,
            Op::Atomic(op, access) => {
                let (ty, elements) =
                    (instruction.sources[1].ty, sources[1..].chunks((sources.len() - 1) / count));
                let addresses = (0..).map(|index| sources[0].wrapping_add(index * ty.bytes()));
                return addresses
                    .zip(elements)
                    .map(|(base, operands)| self.atomic(context, (op, ty), access, base, operands))
                    .collect();
            }
            Op::Copy { to, from, bytes } =>
                self.copy(context, [to, from], bytes as usize, sources).map(|()| 0)?,
            Op::Mbarrier(op, access) => self.mbarrier(context, op, access, sources)?,
            Op::Texture(sampling) => return image::sample(context, sampling, instruction, sources),
            Op::Surface(access) => return self.surface(context, access, instruction, sources),
            Op::Query(query) => image::query(context, query, sources)?.into(),
            Op::Allocate { align } => self.push(sources[0], align)?,
            Op::StackSave => self.local.len() as u64,
            Op::StackRestore => {
                self.local.truncate(sources[0] as usize);
                0
            }
            // Every access takes effect at once, so a fence is left with as little to do as a hint.
            _ => 0,
        }])
    }
}
