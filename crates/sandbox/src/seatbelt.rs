//! Builds the Seatbelt profile for a sandbox on macOS. It has never been run on macOS.

use std::path::Path;

use crate::restrictions::Restrictions;

pub(crate) const PROGRAM: &str = "/usr/bin/sandbox-exec";

const BASE: &str = r#"(version 1)
(deny default)
(allow process-fork process-exec file-read-metadata sysctl-read ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.trustd.agent"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (subpath "/dev/fd"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero"))
"#;

pub(crate) fn profile(restrictions: &Restrictions) -> String {
    let rule = |access: &str, path: &Path| {
        let quoted = path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"");
        format!("(allow {access} (subpath \"{quoted}\"))\n")
    };
    let mut profile = BASE.to_owned();
    profile.extend(restrictions.readable.iter().map(|path| rule("file-read* file-map-executable", path)));
    profile.extend(
        restrictions.writable.iter().map(|path| rule("file-read* file-map-executable file-write*", path)),
    );
    for port in restrictions.port.iter().chain(&restrictions.opened) {
        profile += &format!("(allow network-outbound (remote tcp \"localhost:{port}\"))\n");
    }
    profile
}

#[cfg(test)]
mod tests {
    use super::*;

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
}
