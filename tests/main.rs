//! The end-to-end tests other than the launch files, as one program.

mod command_line;
mod control_flow;
mod cuda;
mod images;
mod matrices;
mod programs;
mod support;
mod warps;
