//! Products on cooperative matrices, whose layout the simulator draws at random.

use ptxvk_translator::description::ThreadForm;
use ptxvk_translator::{Capability, MatrixProduct};

use super::{Gpu, launch, on};
use crate::matrices::{check, generated};
use crate::support::both::{Trial, kernel};

/// Each has other shapes.
fn gpus() -> impl Iterator<Item = Gpu> {
    ["rdna3", "nvk", "arc"].into_iter().map(|profile| Gpu::new(profile).with("RACES", "report"))
}

/// Half of the kernels are translated for any block, as a stored module may be.
#[test]
fn generated_products_agree_with_the_interpreter() {
    on(gpus(), |_, device| {
        let (seeds, mut cooperative) = (generated::seeds(18), 0);
        for seed in seeds.clone() {
            let (mut trial, name) = generated::trial(seed);
            trial.options.block = (seed / 2 % 2 == 0).then_some(trial.shape.block);
            let translated = trial.module.translate("k", &trial.options).unwrap();
            let is_used =
                |product: &MatrixProduct| translated.description.requires.contains(&product.capability);
            cooperative += u64::from(Capability::MATRIX_PRODUCTS.iter().any(is_used));

            let kernel = device.load_translated(vec![translated]).unwrap().kernel("k").unwrap();
            let got = launch(&device, &kernel, trial.shape, &trial.data)
                .unwrap_or_else(|error| panic!("{error}: {name}"));
            assert!(got == trial.interpret().unwrap().0, "{name}");
        }
        assert!(3 * cooperative > seeds.end, "only {cooperative} kernels have cooperative matrices");
    });
}

#[test]
fn every_form_that_has_cooperative_matrices() {
    let has_them = |factor: &str| ["f16", "s8", "u8"].contains(&factor);
    on(gpus(), |_, _| {
        [false, true].into_iter().for_each(|is_wmma| check(is_wmma, &[ThreadForm::Direct], has_them))
    });
}

#[test]
fn dynamic_shared_memory_that_fits_by_itself_stays_out_of_scratch() {
    let body = "st.shared.u32 [s], %t;
        mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%out, %r1, %r2, %r3}, {%t, %t, %t, %t}, {%t, %t}, {%t, %t, %t, %t};";
    on([Gpu::new("nvk")], |_, device| {
        let mut trial = Trial::new(&[&kernel(".extern .shared .align 16 .b8 s[];", body)], 64, vec![0; 64]);
        let room = trial.options.target.shared_bytes;
        let kernel = device.load(trial.module.clone(), trial.options.clone()).unwrap().kernel("k").unwrap();
        for bytes in [16, room - 16, room + 16] {
            trial.shape.shared_bytes = bytes;
            assert_eq!(kernel.description_for(trial.shape).unwrap().shared_in_scratch, bytes > room);
            assert_eq!(
                launch(&device, &kernel, trial.shape, &trial.data).unwrap(),
                trial.interpret().unwrap().0
            );
        }
    });
}
