//! The end-to-end tests other than the launch files, as one program.

mod bad_input;
mod checking;
mod clients;
mod clusters;
mod command_line;
mod comparing;
mod control_flow;
mod copies;
mod cuda;
mod fat_binaries;
mod floats;
mod grammar;
mod images;
mod layout;
mod math;
mod matrices;
mod optimisations;
mod other_host;
mod prebuilt;
mod products;
mod programs;
mod simulated;
mod support;
mod warps;
