//! The `ptxvk` command.

use std::env;
use std::process::ExitCode;

fn main() -> ExitCode {
    let mut words = env::args_os();
    let called_as = words.next().unwrap_or_default();
    let program = env::current_exe().map_or(called_as, Into::into);
    ptxvk::main(vec![program], &Vec::from_iter(words)).into()
}
