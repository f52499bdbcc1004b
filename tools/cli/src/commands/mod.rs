//! The commands, a file each.

mod batch;
mod bench;
mod check;
mod chosen;
mod compare;
mod devices;
#[cfg(target_os = "linux")]
mod exec;
mod inspect;
mod run;
mod translate;

pub use bench::bench;
pub use check::check;
pub use compare::compare;
pub use devices::devices;
#[cfg(target_os = "linux")]
pub use exec::exec;
pub use inspect::inspect;
pub use run::run;
pub use translate::translate;

#[cfg(not(target_os = "linux"))]
pub fn exec(_: &crate::args::Exec, _: &crate::args::Common) -> crate::report::Result<()> {
    Err("`ptxvk exec` works on Linux alone".to_owned().into())
}
