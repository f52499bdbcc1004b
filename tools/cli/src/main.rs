//! The `ptxvk` command.

fn main() -> std::process::ExitCode {
    ptxvk::main()
}
