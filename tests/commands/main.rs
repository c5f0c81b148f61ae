//! The `hooktrace` command, run as its users run it.

mod authoring;
mod cache;
mod check;
mod check_options;
#[cfg(target_os = "linux")]
mod containment;
mod copies;
mod coverage;
mod declarations;
mod desk;
mod doctor;
mod drive;
mod exec;
mod faults;
mod guards;
mod init;
mod init_job;
mod isolation;
mod layout;
mod losses;
#[cfg(target_os = "linux")]
mod machine;
#[cfg(target_os = "linux")]
mod managed;
mod observer;
mod omo;
mod paths;
mod plugins;
mod programs;
mod released;
mod replay;
mod reports;
mod run;
mod snapshots;
mod tui;
mod upgrade;
mod verdicts;
mod witness;
