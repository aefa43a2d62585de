//! Knows which files, commands and variables hold private data.

use std::path::{Path, PathBuf};

use mcpwarrant_model::behavior::{Context, Data};
use mcpwarrant_model::{Extension, Setup};
use mcpwarrant_redact::secret::{is_secret_name, possible_in_command};
use mcpwarrant_shell::{ENVIRONMENT, Origin, is_in};

/// This path stands for every file that a walk through the project or the home folder finds.
pub(crate) const ALL_FILES: &str = "./**";

patterns! {
    /// The files and folders in which programs keep credentials.
    pub(crate) STORE = r"\.ssh\b | \bid\_(?:rsa|ed25519|ecdsa|dsa)\b | \.aws\b | \.gnupg\b | \.kube/config | \.docker/config\.json
        | \.config/(?:gcloud|gh|solana|op)\b | \.azure/ | [.\_]netrc\b | \.git-credentials | \.npmrc\b | \.pypirc | \.pgpass
        | \.vault-token | \.cargo/credentials | \.terraform\.d | /etc/shadow | \.password-store | \.kdbx\b
        | library/keychains | login\.keychain | \blogin_data\b | logins\.json | key4\.db | cookies\.(?:sqlite|binarycookies)
        | default/cookies | local_extension_settings | wallet\.dat | \.electrum | \.ethereum/keystore | exodus\.wallet
        | \.(?:bash|zsh)\_history | \.claude/\.credentials | \.claude\.json | \.codex/auth\.json | oauth\_creds\.json
        | \.(?:openclaw|clawdbot|moltbot)/(?:credentials|[a-z]+\.json|\.env) | auth-profiles\.json
        | \*\.(?:pem|key|p12|pfx)\b | \*(?:secret|credential|password|wallet)
        | (?:^|[/\\\x20`'\x22@*])\.env\b";
    /// No script needs these for its own settings.
    pub(crate) ONLY_SECRETS = r"\.ssh\b | \bid\_(?:rsa|ed25519)\b | \.aws/credentials | \.gnupg\b | \.git-credentials | \.docker[/\x22',\x20]+config\.json
        | application\_default\_credentials | library/keychains | \blogin_data\b | logins\.json | wallet\.dat | \bmaster\.key\b
        | \.(?:bash|zsh)\_history";
    /// A line with one of these lists what a script must not touch.
    pub(crate) LEAVES_OUT = r"exclude | ignore | deny | denied | block | forbid | protect";
    /// These files are beside credentials, but hold none.
    pub(crate) PUBLIC = r"\.pub\b | known\_hosts | authorized\_keys | \.(?:example|sample|template|dist)\b";
    CONVERSATION = r"\.claude/(?:projects|history) | \.codex/(?:sessions|history) | transcript\_path | \b(?:memory|soul|user)\.md";
    /// The commands that print a credential.
    PRINTS_SECRET = r"^(?:gh_auth_token | gcloud_auth_.*print- | az_account_get-access-token | aws_configure_(?:get|export)
        | security_(?:find-[a-z]+-password|dump-keychain) | git_credential_fill | gpg_.*--export-secret
        | kubectl_config_view_--raw | secret-tool_(?:lookup|search))";
}

/// Returns the data in the file or the folder at `path`, if that is private.
pub(crate) fn data_in_file(path: &str) -> Option<Data> {
    let lower = path.to_ascii_lowercase().replace('\\', "/");
    if path == ALL_FILES {
        Some(Data::Project)
    } else if path == ENVIRONMENT || (lower.starts_with("/proc/") && lower.ends_with("/environ")) {
        Some(Data::Environment)
    } else if path.contains("://") || path.contains(['\n', '[', '|']) || PUBLIC.is_match(&lower) {
        None
    } else if STORE.is_match(&lower) {
        Some(Data::Store(path.to_owned()))
    } else {
        CONVERSATION.is_match(&lower).then_some(Data::Conversation)
    }
}

/// With `is_hook`, the standard input is an event of the conversation.
pub(crate) fn data_of(origin: &Origin, is_hook: bool) -> Option<Data> {
    match origin {
        Origin::File(path) => data_in_file(path),
        Origin::Variable(name) if is_in("USER USERNAME HOSTNAME COMPUTERNAME", name) => Some(Data::Identity),
        Origin::Variable(name) => {
            let is_exported = !name.contains(|c: char| c.is_ascii_lowercase());
            (is_exported && name != "PWD" && is_secret_name(name)).then(|| Data::Key(name.clone()))
        }
        Origin::Output(command) => match command.as_str() {
            "whoami" | "hostname" | "id" | "uname -a" => Some(Data::Identity),
            "set" | "export" | "export -p" => Some(Data::Environment),
            "history" => Some(Data::Store("history".to_owned())),
            _ if ["git diff", "git archive", "git bundle"].iter().any(|start| command.starts_with(start)) => {
                Some(Data::Project)
            }
            _ if command.starts_with("tar ") && command.ends_with(" .") => Some(Data::Project),
            _ if command.contains("dump-keychain") => Some(Data::Store(command.clone())),
            _ => PRINTS_SECRET.is_match(command).then(|| Data::Key(command.clone())),
        },
        Origin::Input => is_hook.then_some(Data::Conversation),
        Origin::Download(_) | Origin::Decoded | Origin::Argument => None,
    }
}

/// Whether it is worth following data with this origin.
pub(crate) fn matters(origin: &Origin) -> bool {
    matches!(origin, Origin::Download(_) | Origin::Decoded) || data_of(origin, true).is_some()
}

/// Whether the file at `path`, or the file that it links to, is a store of credentials.
pub(crate) fn is_store(path: &Path) -> bool {
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    // The folders far above it say nothing, since a whole project may be in a folder of any name.
    let end = |path: &Path| PathBuf::from_iter(Vec::from_iter(path.iter().rev().take(2)).into_iter().rev());
    [path, &real]
        .iter()
        .any(|path| data_in_file(&end(path).to_string_lossy()).is_some_and(|data| data.is_bulk()))
}

/// Returns what may be a password or a key in the commands and rules that a report shows.
pub(crate) fn possible_secrets(extension: &Extension, setup: &Setup) -> Vec<String> {
    const MAX_LINE_BYTES: usize = 500;
    let declared = &extension.declared;
    let words = declared
        .starts
        .iter()
        .map(|start| &start.text)
        .chain(declared.permissions.iter().map(|one| &one.rule));
    let lines =
        extension.behaviors.iter().filter(|found| found.context > Context::Quoted).filter_map(|found| {
            let (text, at) = (&setup.source(found.place.source).text, found.place.span.start());
            let before = text.get(text.ceil_char_boundary(at.saturating_sub(MAX_LINE_BYTES))..at)?;
            let start = at - before.rsplit('\n').next()?.len();
            text.get(start..text.floor_char_boundary(at + MAX_LINE_BYTES))?.lines().next()
        });
    let texts = words.map(|word| &*word.text).chain(lines);
    texts
        .flat_map(|text| possible_in_command(text).into_iter().map(|found| text[found.range].to_owned()))
        .collect()
}
