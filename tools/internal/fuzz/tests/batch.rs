//! A quick batch, on the default device.

#[test]
fn the_first_seeds_agree() {
    let device = ptxvk_runtime::Device::open().unwrap();
    for seed in 0..60 {
        assert_eq!(ptxvk_fuzz::Trial::new(seed, &device).difference(&device).unwrap(), None, "seed {seed}");
    }
}
