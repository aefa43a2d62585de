//! Runs the binary as a user would, always in a scratch home.

#![allow(clippy::unwrap_used, clippy::panic)]

mod approvals;
mod architecture;
#[cfg(unix)]
mod backends;
mod bundles;
mod calls;
mod catalogs;
mod conduct;
mod coverage;
mod discovery;
mod doctor;
mod drift;
mod extension_pins;
mod extension_rules;
mod extensions;
mod false_passes;
mod fix;
mod fix_secrets;
mod formats;
mod generated;
mod guard;
mod guard_answers;
mod guard_harmless;
mod guard_hook;
mod guard_install;
mod guard_install_limits;
mod guard_listen;
#[cfg(target_os = "linux")]
mod guard_profiles;
#[cfg(unix)]
mod guard_sandbox;
mod guard_sessions;
mod guarded;
mod hostile;
mod http;
#[cfg(target_os = "linux")]
mod keychain;
mod lab;
#[cfg(target_os = "linux")]
mod limits;
mod login;
mod matrix;
mod opinions;
mod pinning;
mod plans;
mod plugins;
mod poisoning;
mod policy;
mod probing;
mod properties;
mod ratings;
#[cfg(target_os = "linux")]
mod registries;
mod replay;
mod reviews;
mod rules;
#[cfg(target_os = "linux")]
mod sandbox;
mod saving;
mod scope;
mod serving;
mod since;
mod source;
mod stdio;
mod stored;
mod support;
mod trifecta;
mod usage;
#[cfg(windows)]
mod windows;
