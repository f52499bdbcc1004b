//! `ptxvk inspect`

mod kernels;
#[cfg(target_os = "linux")]
mod program;
mod starter;

use ptxvk_launch_file::input;

use crate::args::{Common, Inspect};
use crate::report::{Report, Result};

pub fn inspect(args: &Inspect, common: &Common, report: &mut Report) -> Result<()> {
    let file = input::read(&args.input)?;
    #[cfg(target_os = "linux")]
    if args.kernel.is_none() && args.starter.is_none() && program::survey(&file, args, common, report)? {
        return Ok(());
    }
    let modules = input::modules_in(&args.input, &file, &common.link, args.kernel.as_deref())?;
    kernels::describe_all(&modules, args, common, report)
}
