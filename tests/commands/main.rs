//! The `hooktrace` command, run as its users run it.

mod authoring;
mod cache;
mod check;
mod check_options;
mod containment;
mod copies;
mod declarations;
mod desk;
mod doctor;
mod drive;
mod exec;
mod faults;
mod guards;
mod init;
mod observer;
mod omo;
mod released;
mod reports;
mod run;
mod snapshots;
mod tui;
mod upgrade;
