//! Surface accesses, which are accesses to global memory after a check of their bounds.
//!
//! PTX ISA, "Surface Instructions".

use ptxvk_shaders::Routine;

use super::texture::image::Image;
use super::{Lowering, memory};
use crate::fault::FaultKind;
use crate::ir::{Access, Binary, Builder, Memory, Type, Value};
use crate::ptx::{self, Instruction, Order, Outside, SurfaceAccess, SurfaceOp};

impl Lowering<'_> {
    pub(super) fn surface(
        &mut self,
        access: SurfaceAccess,
        instruction: &Instruction,
        sources: &[Value],
    ) -> Vec<Value> {
        let SurfaceAccess { op, dimensions, by_sample, outside } = access;
        let (descriptor, b) = (self.plan.addressing.device_address(&mut self.b, sources[0]), &mut self.b);
        let (image, values) = (Image::new(b, descriptor), &sources[dimensions + 2..]);
        let (ty, count) = match &instruction.results[..] {
            [] => (instruction.sources[dimensions + 2].ty, values.len()),
            results => (results[0].ty, results.len()),
        };

        // Along x, the places are whole accesses.
        let (row, bytes) = (b.mul(image.sizes[0], image.texel_bytes), ty.bytes() * count as u64);
        let is_formatted = by_sample && op == SurfaceOp::Store;
        let unit = if is_formatted { image.texel_bytes } else { b.word(bytes) };
        let (mut indices, mut sizes) = ([b.word(0); 4], image.sizes);
        indices[..dimensions].copy_from_slice(&sources[1..=dimensions]);
        indices[0] = b.sar(indices[0], if by_sample { 0 } else { u64::from(bytes.ilog2()) });
        (indices[3], sizes[0]) =
            (sources[dimensions + 1], b.binary(Binary::Divide { signed: false }, row, unit));
        let mut is_inside = b.boolean(true);
        for (index, size) in indices.iter_mut().zip(sizes) {
            if outside == Outside::Clamp {
                let (natural, last) = (b.binary(Binary::Maximum { signed: true }, *index, 0), b.sub(size, 1));
                *index = b.umin(natural, last);
            }
            let fits = b.below(*index, size);
            is_inside = b.and(is_inside, fits);
        }
        if outside == Outside::Trap {
            self.fail_unless(is_inside, FaultKind::OutsideSurface);
            is_inside = self.b.boolean(true);
        }

        let perform = |b: &mut Builder| {
            indices[0] = b.mul(indices[0], unit);
            let (address, kind) =
                (image.address(b, indices), Access::new(Memory::Global, ty.bytes() as u8, Order::Weak));
            match op {
                SurfaceOp::Load => return memory::load_elements(b, kind, address, ty, count),
                SurfaceOp::Store if is_formatted => store_formatted(b, &image, address, values),
                SurfaceOp::Store => memory::store_elements(b, kind, address, ty, values),
                SurfaceOp::Reduce(op) => {
                    // By sample, the surface's format says whether the numbers have a sign.
                    let class = b.and(image.element, 4);
                    let is_signed = if by_sample { b.ne(class, 0) } else { b.boolean(ty.is_signed()) };
                    let reduce = |ty| {
                        move |b: &mut Builder| {
                            b.atomic(
                                memory::atomic(op, ty),
                                Access { order: Order::Relaxed, ..kind },
                                address,
                                values,
                            );
                            Vec::new()
                        }
                    };
                    b.if_else(is_signed, reduce(ptx::Type::S32), reduce(ptx::Type::U32));
                }
            }
            Vec::new()
        };
        let zeros = vec![self.b.constant(Type::holding(ty.bits()), 0); instruction.results.len()];
        self.b.if_else(is_inside, perform, |_| zeros)
    }
}

/// Channels that are not given are left as they are.
fn store_formatted(b: &mut Builder, image: &Image, texel: Value, values: &[Value]) {
    for (channel, &value) in (0..).zip(values) {
        let (exists, channel) = (b.above(image.channels, channel), b.word(channel));
        b.when(exists, |b| {
            let (bits, offset) = (
                b.call(Routine::TexelBits, Type::I32, &[value, image.element, image.normalize]),
                b.shl(channel, image.size_log),
            );
            let offset = b.widen(offset);
            let address = b.add(texel, offset);
            for size_log in 0..3 {
                let has_size = b.eq(image.size_log, size_log);
                b.when(has_size, |b| {
                    b.store(Access::new(Memory::Global, 1 << size_log, Order::Weak), address, &[bits])
                });
            }
        });
    }
}
