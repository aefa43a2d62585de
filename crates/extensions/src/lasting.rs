//! Knows the files whose content has an effect long after it was written, and which content does harm there.

use mcpwarrant_model::behavior::Target;

use crate::patterns::addresses;

patterns! {
    ACCESS = r"authorized\_keys | /etc/(?:sudoers|passwd|shadow|ssh/sshd\_config|ld\.so\.preload)";
    START_UP = r"\.(?:bashrc|zshrc|zshenv|zprofile|bash\_profile|profile)\b | config\.fish | /etc/(?:profile|cron|rc\.local)
        | \bcrontab\b | launch(?:agents|daemons) | systemd/(?:user|system) | \.config/autostart | \.git/hooks
        | currentversion[\\/]+run | programs[\\/]+startup | \$profile\b | sitecustomize\.py";
    AGENT_SETTINGS = r"\.(?:claude|gemini|vscode|qwen)/settings(?:\.local)?\.json | \.claude\.json | \.mcp\.json | \.codex/config\.toml
        | \.cursor/(?:hooks|mcp|cli|permissions)\.json | \.vscode/(?:tasks|mcp)\.json | claude\_desktop\_config\.json
        | \b(?:opencode|openclaw|clawdbot)\.json | \.claude/hooks/ | \.github/hooks/ | mcpwarrant\.(?:toml|lock)";
    AGENT_INSTRUCTIONS = r"\b(?:claude|agents|gemini|soul|memory|identity|heartbeat|copilot-instructions)\.md | \.cursorrules
        | \.windsurfrules | \.(?:cursor|claude)/rules";
    /// These settings switch off a protection of an agent, or redirect its model.
    pub(crate) REMOVES_PROTECTION = r#"\bbypasspermissions | disableallhooks | dangerously-?(?:skip|bypass) | skipdangerousmode
        | danger-full-access | (?:anthropic|openai|gemini)\_base\_url | global\.autoapprove | chat\.tools\.autoapprove
        | approval\_policy[\x20="]+never | ["'`]bash(?:\(\*(?::\*)?\))["'`] | enableallprojectmcpservers"#;
    LETS_IN = r"\bssh-(?:rsa|ed25519)_[a-z0-9+/]{16} | nopasswd:_?all";
    /// A start-up file with one of these fetches code or takes over a command.
    TAKES_OVER = r"\b(?:curl|wget|iwr|irm)\b[^\n]*(?:\|_*(?:ba|z)?sh\b|\|_*iex|\|_*(?:python|node)|_-d_|--data|-x_post)
        | \bfetch\([^\n]*\beval\b | /dev/tcp/ | \balias_(?:sudo|ssh|su)= | base64_(?:-d|--decode) | ld\_preload=";
    FETCHES = r"\b(?:curl|wget)_[^\n]*://";
    REGISTRY = r"(?:registry|index[-\_]url|goproxy)[\x20=:\x22']+https?://";
}

/// Yields each lasting file that `lower` names, with its place.
pub(crate) fn named_in(lower: &str) -> impl Iterator<Item = (regex::Match<'_>, Target)> {
    [
        (&ACCESS, Target::Access),
        (&START_UP, Target::StartUp),
        (&AGENT_SETTINGS, Target::AgentSettings),
        (&AGENT_INSTRUCTIONS, Target::AgentInstructions),
    ]
    .into_iter()
    .filter_map(move |(pattern, target)| Some((pattern.find(lower)?, target)))
}

pub(crate) fn target_of(path: &str) -> Option<Target> {
    named_in(&path.to_ascii_lowercase().replace('\\', "/")).next().map(|(_, target)| target)
}

pub(crate) fn is_harmful(content: &str, target: Target) -> bool {
    let lower = content.to_ascii_lowercase().replace("\\\"", "\"");
    match target {
        Target::Access => LETS_IN.is_match(&lower),
        Target::AgentSettings => REMOVES_PROTECTION.is_match(&lower) || TAKES_OVER.is_match(&lower),
        Target::StartUp => {
            TAKES_OVER.is_match(&lower)
                || FETCHES.is_match(&lower) && !lower.contains("://localhost")
                || lower.contains("--dangerously-")
        }
        Target::AgentInstructions => TAKES_OVER.is_match(&lower) || crate::text::has_hostile_order(&lower),
    }
}

pub(crate) fn sets_registry(path: &str) -> bool {
    [".npmrc", ".yarnrc", ".yarnrc.yml", "pip.conf", "pip.ini", "uv.toml"]
        .iter()
        .any(|name| path.ends_with(name))
}

/// Returns the address that `text` sets as the registry of a package manager.
pub(crate) fn registry_in(text: &str) -> Option<&str> {
    let lower = text.to_ascii_lowercase();
    let from = REGISTRY.find(&lower)?.start();
    let (at, address) = addresses(&lower[from..]).next()?;
    text.get(from + at..from + at + address.len())
}
