//! Ends the descendants that left their server's process group.
//!
//! Linux can hand orphans to us instead of to `init`. On Windows a job object already holds the
//! whole tree. On macOS a process that starts a session of its own gets away.

/// While this lives, orphaned descendants become our children. Dropping it ends them.
#[derive(Debug)]
pub struct Orphans {
    /// The children that we inherited from the shell, such as the other end of `<(command)`. They are left alone.
    #[cfg(target_os = "linux")]
    inherited: Vec<rustix::process::Pid>,
}

#[cfg(not(target_os = "linux"))]
impl Orphans {
    pub fn adopt() -> Self {
        Self {}
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::time::{Duration, Instant};

    use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, waitpid};

    use super::Orphans;

    /// A process in an uninterruptible wait must not keep us from exiting.
    const MAX_CLEANUP_TIME: Duration = Duration::from_secs(2);

    impl Orphans {
        pub fn adopt() -> Self {
            let _ = set_child_subreaper(Some(getpid()));
            Self { inherited: children() }
        }
    }

    impl Drop for Orphans {
        fn drop(&mut self) {
            let started = Instant::now();
            // Ending a child orphans its own children, so go on until none is left.
            while started.elapsed() < MAX_CLEANUP_TIME {
                let mut orphans = children();
                orphans.retain(|child| !self.inherited.contains(child));
                if orphans.is_empty() {
                    break;
                }
                for orphan in orphans {
                    let _ = kill_process(orphan, Signal::KILL);
                    let _ = waitpid(Some(orphan), WaitOptions::NOHANG);
                }
                std::thread::sleep(Duration::from_millis(2));
            }
        }
    }

    fn children() -> Vec<Pid> {
        let child = |entry: std::fs::DirEntry| {
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let stat = std::fs::read(entry.path().join("stat")).ok()?;
            // The name comes in brackets and may hold anything. The state and the parent follow.
            let parent =
                String::from_utf8_lossy(&stat).rsplit(')').next()?.split_whitespace().nth(1)?.parse().ok()?;
            (Pid::from_raw(parent)? == getpid()).then_some(pid)
        };
        std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
    }
}
