//! One module for each command.

pub(crate) mod explain;
pub(crate) mod inspect;
pub(crate) mod scan;
