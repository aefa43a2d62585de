//! Changes the mounts of a sandbox from inside its own namespaces.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::fs::{AtFlags, CWD, StatVfsMountFlags, StatxAttributes, StatxFlags};
use rustix::io::Errno;
use rustix::mount::{MountFlags, mount, mount_bind_recursive, mount_remount};

use crate::restrictions::{Guarded, Override, Rights};

/// Root can change the whole machine through these, even without capabilities.
const KERNEL_SETTINGS: [&str; 4] = ["/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus"];

/// Gives the sandbox a `/proc` with only its own processes, and an empty `/dev/shm`.
pub(super) fn mount_own_folders() -> io::Result<()> {
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    // A container that hides parts of `/proc` allows no new one. Landlock then keeps most of the old one closed.
    if mount("proc", "/proc", "proc", flags | MountFlags::NOEXEC, None).is_ok() {
        let mut present = KERNEL_SETTINGS.into_iter().map(Path::new).filter(|path| path.exists());
        present.try_for_each(|path| mount_again(path, path, MountFlags::RDONLY))?;
    }
    match mount("tmpfs", "/dev/shm", "tmpfs", flags, None) {
        Err(Errno::NOENT) => Ok(()),
        outcome => Ok(outcome?),
    }
}

/// Shows `source` at `target`. `access` is empty or read-only.
fn mount_again(source: &Path, target: &Path, access: MountFlags) -> Result<(), Errno> {
    mount_bind_recursive(source, target)?;
    // The kernel refuses to drop a flag that the original mount has.
    let flags = [
        (StatVfsMountFlags::NOSUID, MountFlags::NOSUID),
        (StatVfsMountFlags::NODEV, MountFlags::NODEV),
        (StatVfsMountFlags::NOEXEC, MountFlags::NOEXEC),
    ];
    let present = rustix::fs::statvfs(target)?.f_flag;
    let kept = flags.into_iter().filter(|(flag, _)| present.contains(*flag)).map(|(_, flag)| flag);
    mount_remount(target, kept.chain([MountFlags::BIND, access]).collect(), "")
}

/// Keeps each override mounted. A mount is lost when the user's editor or git replaces the file below it.
pub(super) struct Overrides {
    all: Mutex<BTreeSet<Override>>,
    closed_file: PathBuf,
    events: OwnedFd,
}

impl Overrides {
    pub(super) fn keep(guarded: &Guarded) -> io::Result<Arc<Self>> {
        let (closed_file, events) = (guarded.closed_file.clone(), inotify::init(CreateFlags::CLOEXEC)?);
        let own = Arc::new(Self { all: Mutex::default(), closed_file, events });
        own.insert(&guarded.overrides);
        own.mount_missing()?;
        let watcher = own.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while matches!(rustix::io::read(&watcher.events, &mut buffer), Ok(_) | Err(Errno::INTR)) {
                let _ = watcher.mount_missing();
            }
        });
        Ok(own)
    }

    pub(super) fn add(&self, overrides: &[Override]) {
        if self.insert(overrides) {
            let _ = self.mount_missing();
        }
    }

    /// Returns whether any of `overrides` is new.
    fn insert(&self, overrides: &[Override]) -> bool {
        let mut all = self.all.lock().unwrap_or_else(PoisonError::into_inner);
        let new = overrides.iter().filter(|one| all.insert((*one).clone()));
        new.count() > 0
    }

    fn mount_missing(&self) -> io::Result<()> {
        let mut outcome = Ok(());
        for Override { path, rights } in self.all.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            let changes = WatchFlags::CREATE | WatchFlags::MOVED_TO;
            let _ = path.parent().map(|folder| inotify::add_watch(&self.events, folder, changes));
            let Ok(status) = rustix::fs::statx(CWD, path, AtFlags::empty(), StatxFlags::empty()) else {
                continue;
            };
            let mounted = match rights {
                _ if status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT) => Ok(()),
                Rights::Fixed => mount_again(path, path, MountFlags::empty()),
                Rights::ReadOnly => mount_again(path, path, MountFlags::RDONLY),
                Rights::Hidden => mount_again(&self.closed_file, path, MountFlags::RDONLY),
            };
            let failed = |error| io::Error::other(format!("{} cannot be protected: {error}", path.display()));
            outcome = outcome.and(mounted.map_err(failed));
        }
        outcome
    }
}
