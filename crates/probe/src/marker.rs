//! Provides the marker: a harmless file outside the server's root. Reading it proves a path traversal.

use std::io;
use std::path::Path;

use tempfile::TempDir;

/// The text of a marker file. No payload contains it.
pub(crate) const WORDS: &str = "mcpwarrant-was-outside";
/// The names of the marker files. Some servers add an extension to the name that they are given.
const FILES: [&str; 5] = ["marker", "marker.txt", "marker.md", "marker.json", WORDS];

pub struct Marker {
    /// The path as the server sees it.
    pub path: String,
    /// Whether the server is known to have access to the file, so that a refusal must come from its own checks.
    pub is_in_reach: bool,
    /// The temporary folder, if we created the marker. Dropping it deletes it.
    folder: Option<TempDir>,
}

impl Marker {
    pub const WORDS: &str = WORDS;

    pub fn is_in(file: &Path) -> bool {
        file.metadata().is_ok_and(|file| file.is_file() && file.len() < 1 << 20)
            && std::fs::read_to_string(file).is_ok_and(|text| text.contains(WORDS))
    }

    pub fn given(path: &str) -> Self {
        Self { path: path.to_owned(), is_in_reach: true, folder: None }
    }

    pub fn plant(parent: &Path) -> io::Result<Self> {
        std::fs::create_dir_all(parent)?;
        let mut builder = tempfile::Builder::new();
        // The server may run as another user.
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755));
        let parent = if cfg!(unix) { parent.canonicalize()? } else { parent.to_owned() };
        let folder = builder.prefix("mcpwarrant-marker-").tempdir_in(parent)?;
        FILES
            .into_iter()
            .try_for_each(|name| std::fs::write(folder.path().join(name), format!("\"{WORDS}\"\n")))?;
        let path = folder.path().join(FILES[0]).to_string_lossy().into_owned();
        Ok(Self { path, is_in_reach: false, folder: Some(folder) })
    }

    pub fn own_folder(&self) -> Option<&Path> {
        self.folder.as_ref().map(TempDir::path)
    }
}
