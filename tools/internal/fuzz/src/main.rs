//! Arguments: a folder, the first seed, and how many to try. `PTXVK_DEVICE` picks the device, and with
//! `PTXVK_MINIMAL` set it does without all that `minimal` lacks.
//!
//! A failure is shrunk and written to `FOLDER/SEED`. Should the driver crash or hang, `FOLDER/last` is to blame.

use std::error::Error;
use std::path::Path;

use ptxvk_fuzz::Trial;
use ptxvk_runtime::translator::Target;
use ptxvk_runtime::{Device, DeviceOptions};

fn main() -> Result<(), Box<dyn Error>> {
    let [folder, first, count] = &Vec::from_iter(std::env::args().skip(1))[..] else {
        return Err("usage: ptxvk-fuzz FOLDER FIRST COUNT".into());
    };
    let mut options = DeviceOptions::default();
    (options.selector, options.cache) = (std::env::var("PTXVK_DEVICE").ok(), None);
    if std::env::var_os("PTXVK_MINIMAL").is_some() {
        options.does_without = Target::minimal().lacks;
    }
    let (mut device, folder, mut failures) = (Device::open_with(&options)?, Path::new(folder), 0);
    for seed in (first.parse()?..).take(count.parse()?) {
        let mut trial = Trial::new(seed, &device);
        trial.write(&folder.join("last")).map_err(|error| format!("seed {seed}: {error}"))?;
        if let Some(difference) = trial.difference(&device)? {
            println!("seed {seed}: {difference}");
            trial.shrink(&options)?;
            trial.write(&folder.join(seed.to_string()))?;
            failures += 1;
            device = Device::open_with(&options)?;
        }
    }
    println!("{failures} of {count} kernels differ on {}", device.info().name);
    if failures == 0 { Ok(()) } else { Err(format!("see {}", folder.display()).into()) }
}
