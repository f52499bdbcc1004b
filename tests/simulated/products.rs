//! `wgmma` and `tcgen05`, on GPUs that report every race.

use ptxvk_translator::Math;

use super::{Gpu, launch, on};
use crate::matrices::generated::seeds;
use crate::products::{tensor_memory, warpgroup};

#[test]
fn generated_products_give_their_sums() {
    on(["nvk", "amd"].map(|profile| Gpu::new(profile).with("RACES", "report")), |_, device| {
        for generated in seeds(7).flat_map(|seed| [warpgroup::generate(seed), tensor_memory::generate(seed)])
        {
            let mut trial = generated.trial();
            trial.options.math = Math::Fast;
            let kernel = device.load(trial.module, trial.options).unwrap().kernel("k").unwrap();
            generated.check(&launch(&device, &kernel, trial.shape, &trial.data).unwrap());
        }
    });
}

#[test]
fn a_warpgroup_multiplies_halves_on_cooperative_matrices() {
    on(["nvk", "rdna3"].map(Gpu::new), |_, device| {
        let generated = warpgroup::generate(0);
        let mut trial = generated.trial();
        trial.options.math = Math::Fast;
        let kernel = device.load(trial.module, trial.options).unwrap().kernel("k").unwrap();
        assert!(kernel.description_for(trial.shape).unwrap().uses_cooperative_matrices());
        generated.check(&launch(&device, &kernel, trial.shape, &trial.data).unwrap());
    });
}
