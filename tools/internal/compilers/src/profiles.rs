//! Holds a profile against what a driver reports.

use ptxvk_translator::{Capability, Target};

use crate::compilers::{Compiler, Kind};
use crate::driver::Reported;

/// No driver reports these. Loading a module checks them against the probe.
const ONLY_PROBED: &[Capability] = &[
    Capability::Arithmetic32,
    Capability::Arithmetic64,
    Capability::FusedFma16,
    Capability::FusedFma32,
    Capability::FusedFma64,
    Capability::CloseQuotient32,
    Capability::CloseSqrt32,
    Capability::CloseInverseSqrt32,
    Capability::CloseExp2,
    Capability::CloseLog2,
    Capability::CloseSine,
    Capability::ExactFlush32,
];

/// Some of Mesa's drivers report these only from [`RECENT_RELEASE`] on.
const RECENT: &[Capability] = &[
    Capability::FmaInstruction16,
    Capability::FmaInstruction32,
    Capability::FmaInstruction64,
    Capability::GlobalFloatAdd32,
    Capability::GlobalFloatAdd64,
    Capability::SharedFloatAdd32,
    Capability::SharedFloatAdd64,
];
const RECENT_RELEASE: [u32; 2] = [26, 2];

/// Takes from a profile what is newer than the driver, and returns that.
pub fn take_newer(profile: &mut Target, reported: &Reported) -> Vec<Capability> {
    if reported.release >= RECENT_RELEASE {
        return Vec::new();
    }
    let lacking = RECENT.iter().filter(|recent| reported.capabilities.get(recent) == Some(&false));
    lacking.copied().filter(|lacking| profile.capabilities.remove(lacking)).collect()
}

/// Each reads on from the profile's name.
pub fn contradictions(profile: &Target, reported: &Reported) -> Vec<String> {
    let mut found = Vec::new();
    for feature in &reported.missing_baseline {
        found.push(format!("assumes {feature}, which is not reported"));
    }
    for capability in profile.capabilities.iter().filter(|capability| !ONLY_PROBED.contains(capability)) {
        match reported.capabilities.get(capability) {
            Some(true) => {}
            Some(false) => found.push(format!("assumes {capability}, which is not reported")),
            None => {
                found.push(format!("assumes {capability}, which `Features::capabilities` must ask about"))
            }
        }
    }
    for (limit, assumed, most) in [
        ("push constants", profile.push_constant_bytes, reported.push_constant_bytes),
        ("shared memory", profile.shared_bytes, reported.shared_bytes),
    ] {
        if assumed > most {
            found.push(format!("assumes {assumed} bytes of {limit}, and {most} are reported"));
        }
    }
    let sizes = &reported.full_subgroup_sizes;
    if let Some(size) = profile.subgroup_size.filter(|size| !sizes.contains(size)) {
        found.push(format!("assumes full subgroups of {size}, and those reported are {sizes:?}"));
    }
    found
}

/// The profiles that none of these compilers' drivers stands for.
pub fn without_a_driver(compilers: &[Compiler]) -> impl Iterator<Item = &'static str> {
    let has_driver = |profile| {
        let mut kinds = compilers.iter().map(|compiler| &compiler.kind);
        kinds.any(|kind| matches!(kind, Kind::Driver(driver) if driver.profiles.contains(&profile)))
    };
    Target::PROFILES.iter().copied().filter(move |&profile| !has_driver(profile))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all_that_is_assumed(profile: &Target) -> Reported {
        Reported {
            release: [26, 2],
            device: String::new(),
            missing_baseline: Vec::new(),
            capabilities: profile.capabilities.iter().map(|&capability| (capability, true)).collect(),
            push_constant_bytes: profile.push_constant_bytes,
            shared_bytes: profile.shared_bytes,
            full_subgroup_sizes: vec![32, 64],
        }
    }

    #[test]
    fn only_an_older_driver_is_excused() {
        let mut profile = Target::profile("rdna3").unwrap();
        let mut reported = all_that_is_assumed(&profile);
        reported.capabilities.extend([(Capability::FmaInstruction32, false), (Capability::Float64, false)]);
        assert_eq!(take_newer(&mut profile, &reported), []);
        reported.release = [26, 1];
        assert_eq!(take_newer(&mut profile, &reported), [Capability::FmaInstruction32]);
        assert!(!profile.capabilities.contains(&Capability::FmaInstruction32));
    }

    fn contradictions_after(change: fn(&mut Reported)) -> String {
        let profile = Target::profile("rdna3").unwrap();
        let mut reported = all_that_is_assumed(&profile);
        change(&mut reported);
        contradictions(&profile, &reported).join("; ")
    }

    #[test]
    fn each_assumption_is_held_against_the_report() {
        assert_eq!(contradictions_after(|_| {}), "");
        let finds = |text: &str, change| assert!(contradictions_after(change).contains(text), "{text}");
        finds("float64, which is not", |reported| {
            _ = reported.capabilities.insert(Capability::Float64, false)
        });
        finds("must ask about", |reported| _ = reported.capabilities.remove(&Capability::Storage8));
        finds("shaderInt64", |reported| reported.missing_baseline.push("shaderInt64".to_owned()));
        finds("push constants", |reported| reported.push_constant_bytes -= 4);
        finds("shared memory", |reported| reported.shared_bytes -= 4);
        finds("subgroups of 32", |reported| reported.full_subgroup_sizes = vec![64]);
    }
}
