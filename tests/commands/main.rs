//! The `hooktrace` command, run as its users run it.

mod cache;
mod check;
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
mod run;
mod tui;
mod upgrade;
