//! Builds the Seatbelt profile for a sandbox on macOS. It has never been run on macOS.

use std::path::Path;
use std::process::Command;

use crate::restrictions::{Restrictions, Rights};

pub(crate) const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// No `kern.proc` value is readable, because those hold the arguments and variables of other processes. The keychain,
/// the clipboard and the services that open other programs are not among the services.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-fork process-exec file-read-metadata ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "net.routetable.")
  (sysctl-name "kern.argmax" "kern.boottime" "kern.hostname" "kern.maxfiles" "kern.maxfilesperproc" "kern.maxproc"
    "kern.ngroups" "kern.secure_kernel" "kern.usrstack64" "kern.version" "sysctl.proc_cputype" "vm.loadavg"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.opendirectoryd.membership"
    "com.apple.system.notification_center" "com.apple.bsd.dirhelper" "com.apple.trustd.agent"
    "com.apple.SystemConfiguration.configd"))
(allow ipc-posix-shm-read* (ipc-posix-name "apple.shm.notification_center"))
(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))
(allow system-mac-syscall (mac-policy-name "vnguard"))
(allow file-read* (literal "/" "/dev/random" "/dev/urandom") (subpath "/dev/fd"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/dtracehelper"))
(allow network-bind network-inbound (local ip "localhost:*"))
"#;

/// Returns a command that runs `command` under the profile for `restrictions`.
pub(crate) fn around(command: &Command, restrictions: &Restrictions) -> Command {
    let mut confined = Command::new(PROGRAM);
    confined.arg("-p").arg(profile(restrictions)).arg(command.get_program()).args(command.get_args());
    confined
}

/// Where two rules match, the later one decides.
pub(crate) fn profile(restrictions: &Restrictions) -> String {
    let mut profile = BASE.to_owned();
    let mut add = |rule: &str, filter: &str, path: &Path| {
        let quoted = path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"");
        profile += &format!("({rule} ({filter} \"{quoted}\"))\n");
    };
    for path in restrictions.readable.iter().chain(&restrictions.writable) {
        add("allow file-read* file-map-executable", "subpath", path);
    }
    restrictions.writable.iter().for_each(|path| add("allow file-write*", "subpath", path));
    if let Some(guarded) = &restrictions.guarded {
        // A program must be able to open its working folder to learn that folder's path.
        guarded
            .listable
            .iter()
            .chain([&restrictions.cwd])
            .for_each(|path| add("allow file-read*", "literal", path));
        for one in &guarded.overrides {
            match one.rights {
                Rights::Fixed => {
                    add("allow file-write*", "subpath", &one.path);
                    add("deny file-write-unlink", "literal", &one.path);
                }
                Rights::ReadOnly => add("deny file-write*", "subpath", &one.path),
                Rights::Hidden => add("deny file-read* file-write*", "subpath", &one.path),
            }
        }
    }
    for port in restrictions.port.iter().chain(&restrictions.opened) {
        profile += &format!("(allow network-outbound (remote tcp \"localhost:{port}\"))\n");
    }
    profile
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::restrictions::{Guarded, Override};

    #[test]
    fn a_path_cannot_add_a_rule() {
        let restrictions = Restrictions {
            readable: vec![r#"/a")) (allow default) \"#.into()],
            port: Some(81),
            ..Restrictions::default()
        };
        assert_eq!(
            profile(&restrictions).strip_prefix(BASE).unwrap(),
            "(allow file-read* file-map-executable (subpath \"/a\\\")) (allow default) \\\\\"))\n\
             (allow network-outbound (remote tcp \"localhost:81\"))\n"
        );
    }

    #[test]
    fn a_protected_path_is_denied_after_its_folder_is_allowed() {
        let overrides = vec![Override { path: "/a/.mcp.json".into(), rights: Rights::ReadOnly }];
        let guarded = Some(Guarded { overrides, ..Guarded::default() });
        let profile =
            profile(&Restrictions { writable: vec!["/a".into()], guarded, ..Restrictions::default() });
        let [allowed, denied] =
            ["(allow file-write* (subpath \"/a\"))", "(deny file-write* (subpath \"/a/.mcp.json\"))"];
        assert!(profile.find(allowed).unwrap() < profile.find(denied).unwrap());
    }
}
