//! The flags that several commands share.

pub(crate) mod oauth;
pub(crate) mod reporting;
pub(crate) mod selection;
