//! Clusters that one workgroup runs, on GPUs that report every race.

use super::{Gpu, launch, on};
use crate::clusters::generated;
use crate::matrices::generated::seeds;

/// Half of the kernels are translated for any block, as a stored module may be.
#[test]
fn generated_clusters_agree_with_their_simulation() {
    on(["nvidia", "amd"].map(|profile| Gpu::new(profile).with("RACES", "report")), |_, device| {
        for seed in seeds(7) {
            let (trial, expected, name) = generated::trial(seed);
            let mut options = device.options();
            options.cluster = trial.shape.cluster;
            options.block = (seed % 2 == 1).then_some(trial.shape.block);
            let stored = trial.module.translate("k", &options).unwrap();
            let kernel = device.load_translated(vec![stored]).unwrap().kernel("k").unwrap();
            let got = launch(&device, &kernel, trial.shape, &trial.data);
            assert!(got.unwrap_or_else(|error| panic!("{error}: {name}")) == expected, "{name}");
        }
    });
}
