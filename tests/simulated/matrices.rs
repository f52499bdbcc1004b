//! Products on cooperative matrices, whose layout the simulator draws at random.

use ptxvk_translator::description::ThreadForm;
use ptxvk_translator::{Capability, MatrixProduct};

use super::{Gpu, launch, on};
use crate::matrices::{check, generated};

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
