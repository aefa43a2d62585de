//! Finds the configs of a machine (`machine`), or those below a folder (`folder`, `content`).
//!
//! Anything that a search cannot rule out becomes a [`Found`], so that no file is dropped silently.

mod content;
mod folder;
mod machine;

use std::path::{Path, PathBuf};

pub(crate) use folder::below;
pub(crate) use machine::on_machine;
use mcpwarrant_model::{ExtensionFile, Gap};

#[must_use]
pub(crate) enum Found {
    /// A file that is a config by its path or by its content.
    Config(PathBuf),
    /// A file that names servers and cannot be parsed, such as a template, with the reason.
    Unparsed(PathBuf, String),
    Extension(ExtensionFile),
    /// A place that could not be looked into, or that is left out.
    Gap(Gap),
}

impl Found {
    pub(crate) fn path(&self) -> Option<&Path> {
        match self {
            Self::Config(path) | Self::Unparsed(path, _) => Some(path),
            Self::Extension(extension) => Some(&extension.path),
            Self::Gap(gap) => gap.file.as_deref(),
        }
    }
}
