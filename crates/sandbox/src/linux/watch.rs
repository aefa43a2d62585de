//! Uses inotify to detect which of some files were opened, by any process.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

pub(crate) struct ReadWatch {
    events: OwnedFd,
    /// The watch descriptor of each path.
    ids: Vec<i32>,
}

impl ReadWatch {
    pub(crate) fn new(paths: &[PathBuf]) -> io::Result<Self> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        // One event for each file is enough, and more could overflow the queue.
        let watch = |path| inotify::add_watch(&events, path, WatchFlags::OPEN | WatchFlags::ONESHOT);
        let ids = paths.iter().map(watch).collect::<Result<_, _>>()?;
        Ok(Self { events, ids })
    }

    /// Returns the indexes of the paths that were first opened since the last call.
    pub(crate) fn opened(&self) -> Vec<usize> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let (mut reader, mut opened) = (inotify::Reader::new(&self.events, &mut buffer), Vec::new());
        while let Ok(event) = reader.next() {
            if event.events().contains(inotify::ReadFlags::OPEN) {
                opened.extend(self.ids.iter().position(|id| *id == event.wd()));
            }
        }
        opened.sort_unstable();
        opened
    }
}
