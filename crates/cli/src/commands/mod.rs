//! Each command has a module here, with its flags, its `run` function and then its steps.

pub(crate) mod approve;
pub(crate) mod demo;
pub(crate) mod diff;
pub(crate) mod doctor;
pub(crate) mod explain;
pub(crate) mod generate;
pub(crate) mod guard;
pub(crate) mod inspect;
pub(crate) mod inventory;
pub(crate) mod lab;
mod lockfile;
pub(crate) mod login;
pub(crate) mod logout;
pub(crate) mod pin;
pub(crate) mod probe;
pub(crate) mod replay;
pub(crate) mod review;
pub(crate) mod run;
pub(crate) mod scan;
pub(crate) mod serve;
