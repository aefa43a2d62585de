//! Reports packages whose names imitate a well-known package.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("lookalike-package"),
    family: Family::KNOWN_BAD,
    owasp: &["MCP04"],
    severity: Severity::High,
    summary: "A package's name looks like a typo of a well-known one",
    why: "anyone can register a name that people mistype, and its code runs as you",
    fix: "compare the name with the maker's own instructions",
    meaning: Meaning::ENTRY.fails(Requirement::NoAdvisory),
    page: include_str!("lookalike_package.md"),
};

/// Most names contain these words, so they do not tell two packages apart.
const COMMON_WORDS: &[&str] = &["mcp", "server"];
/// Squatters add these endings to a scope.
const SCOPE_SUFFIXES: &[&str] = &["s", "js", "ed", "io", "ai", "hq", "inc", "org", "dev", "mcp", "official"];

pub(super) fn check(context: &Context<'_>, server: &Server) -> Vec<Finding> {
    let is_unknown = |package: &&Package| {
        matches!(package.ecosystem, Ecosystem::Npm | Ecosystem::Pypi)
            && !known::is_established(package)
            && context.advisories.malware(package).is_none()
    };
    let unknown = server.launch.packages.iter().filter(is_unknown);
    unknown.filter_map(|package| imitation(server, package)).collect()
}

fn imitation(server: &Server, package: &Package) -> Option<Finding> {
    let name = package.ecosystem.normalize(&package.name);
    let finding = |message: String| {
        RULE.finding(package.spec.place, message).confidence(Confidence::Medium).evidence(&package.spec.text)
    };
    let runs = format!("`{}` runs `{}`", server.name, package.name);
    let originals = || known::packages().filter(|(_, original)| !original.ends_with('*'));
    if let Some((_, original)) = originals()
        .find(|(ecosystem, original)| *ecosystem == package.ecosystem && resembles(&name, original))
    {
        let fix = format!("if you meant `{original}`, correct the name");
        return Some(finding(format!("{runs}, which looks like `{original}`")).fix(fix));
    }
    let (ecosystem, _) =
        originals().find(|(_, original)| *original == name && name.starts_with("mcp-server-"))?;
    let (registry, runner) = if ecosystem == Ecosystem::Pypi { ("PyPI", "uvx") } else { ("npm", "npx") };
    let message = format!("{runs}, but the well-known package of that name is on {registry}");
    let fix = format!("if you meant that one, start it with `{runner}`");
    Some(finding(message).severity(Severity::Medium).fix(fix))
}

fn resembles(name: &str, original: &str) -> bool {
    let letters = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "");
    if letters(name) == letters(original) {
        // `playwright-mcp` beside `@playwright/mcp` is the natural name of a rival.
        return name.starts_with('@') == original.starts_with('@')
            || original.starts_with("@modelcontextprotocol/");
    }
    match (name.split_once('/'), original.split_once('/')) {
        (Some((scope, _)), Some((known @ "@modelcontextprotocol", _))) => {
            strsim::osa_distance(&letters(scope), &letters(known)) <= 2 || extends(scope, known)
        }
        (Some((scope, rest)), Some((known, known_rest))) => {
            let (scope, known) = (letters(scope), letters(known));
            rest == known_rest
                && (is_typo(&scope, &known) || extends(&scope, &known) || ends_otherwise(&scope, &known))
        }
        (None, None) => {
            let (words, known): (Vec<_>, Vec<_>) = (name.split('-').collect(), original.split('-').collect());
            let differing = words.iter().zip(&known).find(|(word, known)| word != known);
            strsim::osa_distance(name, original) == 1
                && differing.is_some_and(|(word, known)| {
                    COMMON_WORDS.contains(known) && known.len() > 3 || is_typo(word, known)
                })
        }
        _ => false,
    }
}

/// One edit counts as a typo only in a long word. In a short one it makes another word, like `git` and `gif`.
fn is_typo(word: &str, known: &str) -> bool {
    let sorted = |text: &str| {
        let mut letters: Vec<_> = text.chars().collect();
        letters.sort_unstable();
        letters.dedup();
        letters
    };
    strsim::osa_distance(word, known) == 1 && (known.len() >= 5 || sorted(word) == sorted(known))
}

/// Whether only the ending differs, as in `playwrite` for `playwright`.
fn ends_otherwise(scope: &str, known: &str) -> bool {
    known.get(..7).is_some_and(|stem| scope.starts_with(stem)) && strsim::osa_distance(scope, known) <= 3
}

fn extends(scope: &str, known: &str) -> bool {
    scope.strip_prefix(known).is_some_and(|rest| SCOPE_SUFFIXES.contains(&rest.trim_start_matches('-')))
}
