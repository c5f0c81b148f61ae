//! The `hooktrace` command, run as its users run it.

mod cache;
mod check;
mod containment;
mod desk;
mod drive;
mod faults;
mod observer;
mod omo;
mod run;
mod upgrade;
