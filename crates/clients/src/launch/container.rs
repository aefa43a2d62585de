//! Reads `docker run`, and the same command of Podman and similar tools.

use mcpwarrant_model::{Ecosystem, Grant, Package, Reach, Word};

use super::options::Options;
use super::{Analysis, package, script};

const GLOBAL_VALUES: &[&str] =
    &["-H", "--host", "-c", "--context", "--config", "-l", "--log-level", "--connection", "--namespace"];

/// Every other flag of `run` takes a value.
const SWITCHES: &[&str] = &[
    "--detach",
    "--interactive",
    "--tty",
    "--publish-all",
    "--quiet",
    "--rm",
    "--init",
    "--privileged",
    "--read-only",
    "--no-healthcheck",
    "--oom-kill-disable",
    "--sig-proxy",
    "--disable-content-trust",
    "--use-api-socket",
    "--help",
    "--replace",
    "--rmi",
    "--env-host",
    "--no-hosts",
    "--tls-verify",
    "--http-proxy",
    "--read-only-tmpfs",
    "--rootfs",
];
const SHORT_SWITCHES: [char; 5] = ['d', 'i', 't', 'P', 'q'];

pub(super) fn engine(analysis: &mut Analysis, words: &[Word]) {
    analysis.launch.in_container = true;
    let (verb, rest) = match Options::with_values(words, GLOBAL_VALUES).subcommand() {
        ("container", [verb, rest @ ..]) => (verb.text.as_str(), rest),
        other => other,
    };
    if !matches!(verb, "run" | "exec") {
        return;
    }
    let [target, command @ ..] = analysis.container_options(rest) else { return };
    let name = if verb == "run" { analysis.package(target, image, false) } else { String::new() };
    analysis.in_container(|inner| match command.first() {
        Some(program) if super::is_known(&program.text) => inner.command(command),
        _ => inner.server(name.rsplit('/').next().unwrap_or_default(), command),
    });
}

/// Reads `[host[:port]/]path[:tag][@digest]`. A digest beats a tag.
pub(crate) fn image(spec: &Word) -> Option<Package> {
    let text = mcpwarrant_redact::reference::with_defaults(&spec.text);
    let (tagged, digest) =
        text.split_once('@').map_or((text.as_str(), None), |(tagged, digest)| (tagged, Some(digest)));
    let (name, tag) = match tagged.rsplit_once(':') {
        Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
        _ => (tagged, None),
    };
    package(Ecosystem::Oci, name, digest.or(tag), spec)
}

impl Analysis {
    /// Reads the flags of `run`, and returns the image and what follows it.
    pub(crate) fn container_options<'a>(&mut self, mut words: &'a [Word]) -> &'a [Word] {
        while let [word, after @ ..] = words
            && word.text.starts_with('-')
        {
            let (flag, attached) = split_flag(word);
            let takes_next =
                attached.is_none() && flag.len() > 1 && flag != "--" && !SWITCHES.contains(&flag.as_str());
            let value = attached.or_else(|| after.first().filter(|_| takes_next).cloned());
            let shown = value.as_ref().filter(|_| takes_next).unwrap_or(word);
            let shown = if takes_next {
                Word::new(format!("{flag} {}", shown.text), shown.place)
            } else {
                shown.clone()
            };
            self.container_option(&flag, &shown, value.as_ref());
            words = after.get(usize::from(takes_next)..).unwrap_or_default();
        }
        words
    }

    /// Reads one flag of `run`. `shown` is the text that a finding quotes.
    pub(crate) fn container_option(&mut self, flag: &str, shown: &Word, value: Option<&Word>) {
        let text = value.map(|value| self.substitute(value).text).unwrap_or_default();
        let is_on = !text.eq_ignore_ascii_case("false");
        let reach = match flag {
            "--privileged" if is_on => Some(Reach::Privileged),
            "--use-api-socket" if is_on => Some(Reach::EngineSocket),
            "--network" | "--net" if text == "host" => Some(Reach::HostNetwork),
            "--pid" | "--ipc" | "--userns" if text == "host" => Some(Reach::HostNamespace),
            "--cap-add" => {
                let is_wide = |name: &str| matches!(name.trim_start_matches("CAP_"), "ALL" | "SYS_ADMIN");
                text.to_uppercase().split(',').any(is_wide).then_some(Reach::Privileged)
            }
            "--security-opt" if text.ends_with("unconfined") => Some(Reach::Privileged),
            "-v" | "--volume" => self.mount_reach(volume_source(&text)),
            "--mount" => {
                let mut fields = text.split(',').filter_map(|field| field.split_once('='));
                fields
                    .find(|(key, _)| matches!(*key, "src" | "source"))
                    .and_then(|(_, path)| self.mount_reach(path))
            }
            "--env-file" => return self.env_files.extend(value.cloned()),
            "-e" | "--env" => {
                let variable = value.and_then(script::assignment);
                return self.in_container(|inner| inner.environment(variable.as_slice()));
            }
            _ => None,
        };
        self.launch.grants.extend(reach.map(|reach| Grant { reach, word: shown.clone() }));
    }
}

/// A flag's name and the value that is part of the same word. Short switches in front are dropped.
fn split_flag(word: &Word) -> (String, Option<Word>) {
    if word.text.starts_with("--") {
        let name = word.text.split('=').next().unwrap_or_default();
        return (name.to_owned(), (name.len() < word.text.len()).then(|| word.tail(name.len() + 1)));
    }
    let rest = word.text[1..].trim_start_matches(SHORT_SWITCHES);
    let Some(letter) = rest.chars().next() else { return ("-".to_owned(), None) };
    let value = rest[letter.len_utf8()..].trim_start_matches(['=', ' ']);
    (format!("-{letter}"), (!value.is_empty()).then(|| word.tail(word.text.len() - value.len())))
}

/// The host's side of `source:target[:mode]`. A drive letter and `${env:NAME}` hold colons too.
fn volume_source(volume: &str) -> &str {
    let has_drive = matches!(volume.as_bytes(), [letter, b':', b'\\' | b'/', rest @ ..] if letter.is_ascii_alphabetic() && rest.contains(&b':'));
    let after_reference = mcpwarrant_redact::reference::find(volume)
        .first()
        .filter(|r| r.range.start == 0)
        .map(|r| r.range.end);
    let from = after_reference.unwrap_or(if has_drive { 2 } else { 0 });
    volume[from..].find(':').map_or(volume, |colon| &volume[..from + colon])
}
