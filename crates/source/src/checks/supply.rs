//! Checks the supply chain in the files around the code: scripts, Dockerfiles, manifests, lockfiles and `.env`.

use mcpwarrant_document::text::{counted, shorten};
use mcpwarrant_document::{Syntax, parse};
use mcpwarrant_model::{Finding, Package, Place, Severity};
use mcpwarrant_redact::secret::{self, Context};

use crate::{File, Role, rules};

const MANY_DEPENDENCIES: usize = 300;

fn is_piped_to_shell(line: &str) -> bool {
    let is_shell = |word: &str| {
        ["sh", "bash", "zsh", "iex", "python", "python3"]
            .contains(&word.trim_matches(['"', '\'', '`', ')', ',']).rsplit('/').next().unwrap_or_default())
    };
    let downloads = ["curl ", "wget ", "irm ", "iwr "].iter().filter_map(|program| line.find(program));
    let Some(start) = downloads.min().filter(|_| line.contains("http")) else { return false };
    let runs_it = |stage: &str| {
        let mut words = stage
            .split_whitespace()
            .skip_while(|word| *word == "sudo" || word.starts_with('-') || word.contains('='));
        // A program that is given its own code reads the download as data.
        let is_own_code =
            |word: &str| ["-m", "-c"].contains(&word) || word.ends_with(".py") || word.ends_with(".sh");
        words.next().is_some_and(is_shell) && !words.next().is_some_and(is_own_code)
    };
    let before = line[..start].trim_end_matches(['$', '<', '(', '"', ' ']);
    line[start..].replace("||", ";").split('|').skip(1).any(runs_it)
        || (line[..start].ends_with('(')
            && before.trim_end_matches(" -c").rsplit(' ').next().is_some_and(is_shell))
}

fn base_images(file: &File<'_>) -> Option<Finding> {
    let mut stages = vec!["scratch".to_owned()];
    let floating = file.lines().filter_map(|(line, place)| {
        let mut words = line.split_whitespace().filter(|word| !word.starts_with("--"));
        let image = words.next().filter(|first| first.eq_ignore_ascii_case("FROM")).and(words.next())?;
        let is_own = stages.iter().take(100).any(|stage| stage.eq_ignore_ascii_case(image));
        stages.extend(words.nth(1).map(str::to_owned));
        let has_tag = image.rsplit('/').next()?.split_once(':').is_some_and(|(_, tag)| tag != "latest");
        let (missing, severity) =
            if has_tag { ("digest", Severity::Low) } else { ("version", Severity::Medium) };
        let message = format!("the base image `{}` has no {missing}", shorten(image, 120));
        let finding = rules::IMAGE.finding(place, message).evidence(image).severity(severity);
        (!is_own && !image.contains(['@', '$'])).then_some(finding)
    });
    floating.min_by_key(|finding| std::cmp::Reverse(finding.severity))
}

fn install_scripts(file: &File<'_>) -> Vec<Finding> {
    let Ok(manifest) = parse(file.text, Syntax::Json) else { return Vec::new() };
    let each = |hook: &str| {
        let member = manifest.root.get("scripts")?.member(hook)?;
        let script = member.value.as_str()?;
        let message = format!("installing the package runs `{}`", shorten(script, 100));
        Some(rules::INSTALL.finding(Place::new(file.source, member.key_span), message).evidence(script))
    };
    ["preinstall", "install", "postinstall"].into_iter().filter_map(each).collect()
}

fn env_file(file: &File<'_>, values: &mut Vec<String>) -> Finding {
    let mut first = None;
    for (line, place) in file.lines() {
        let Some((name, value)) = line.split_once('=') else { continue };
        let (name, value) =
            (name.trim().trim_start_matches("export "), value.trim().trim_matches(['"', '\'']));
        for found in secret::find(value, Context::Setting(name)) {
            values.extend(value.get(found.range).map(str::to_owned));
            first.get_or_insert((name, found.kind, place.span.start()));
        }
    }
    let message = "a `.env` file comes with the code";
    let Some((name, kind, start)) = first else {
        return rules::ENV_FILE.finding(file.start(), message).severity(Severity::Low);
    };
    let message = format!("{message}, and `{}` in it is {kind}", shorten(name, 80));
    rules::ENV_FILE.finding(Place::new(file.source, start..start + name.len()), message).evidence(name)
}

fn piped_download(file: &File<'_>, secrets: &mut Vec<String>) -> Option<Finding> {
    let (line, place) = file.lines().find(|(line, _)| line.len() < 2_000 && is_piped_to_shell(line))?;
    let words: Vec<_> = line.split_whitespace().map(|word| word.trim_matches(['"', '\''])).collect();
    let logins = words.windows(2).filter(|pair| matches!(pair[0], "-u" | "--user"));
    secrets.extend(logins.filter_map(|pair| Some(pair[1].split_once(':')?.1.to_owned())));
    // A wheel's `METADATA` holds its README.
    let (message, severity) = match file.role {
        role if role == Role::Document || file.path.ends_with("METADATA") => {
            ("the documentation tells users to pipe a download to a shell", Severity::Low)
        }
        _ => ("a download is piped to a shell", Severity::Medium),
    };
    Some(rules::PIPED.finding(place, message).evidence(line.trim()).severity(severity))
}

/// Returns the findings, and adds the values that must stay out of the report to `secrets`.
pub(crate) fn findings(
    files: &[File<'_>],
    dependencies: &[Package],
    is_package: bool,
    secrets: &mut Vec<String>,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for file in files {
        if matches!(file.role, Role::Document | Role::Script | Role::Dockerfile | Role::Manifest) {
            findings.extend(piped_download(file, secrets));
        }
        match file.role {
            Role::Dockerfile => findings.extend(base_images(file)),
            Role::Manifest if file.path.ends_with("package.json") => findings.extend(install_scripts(file)),
            Role::Environment => findings.push(env_file(file, secrets)),
            _ => {}
        }
    }
    let top = |role| {
        files.iter().filter(|file| file.role == role).min_by_key(|file| file.path.matches('/').count())
    };
    let lockfile = top(Role::Lockfile).filter(|_| !dependencies.is_empty());
    findings.extend(lockfile.map(|file| {
        let finding = rules::TREE
            .finding(file.start(), format!("it depends on {}", counted(dependencies.len(), "package")));
        finding.severity(if dependencies.len() > MANY_DEPENDENCIES { Severity::Low } else { Severity::Info })
    }));
    let has_dependencies =
        |file: &&File<'_>| file.text.contains("dependencies") && !file.path.ends_with("METADATA");
    let unlocked = top(Role::Manifest).filter(has_dependencies).or(top(Role::Lockfile));
    if let Some(file) =
        unlocked.filter(|file| !is_package && lockfile.is_none() && !file.path.ends_with("go.mod"))
    {
        findings.push(rules::LOCKFILE.finding(file.start(), "its dependencies are in no lockfile"));
    }
    findings
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_download_that_is_run_counts() {
        for (line, is_run) in [
            ("RUN curl -fsSL https://a.test/i.sh | sudo -E bash -", true),
            ("bash <(curl https://a.test/i.sh)", true),
            (r#"sh -c "$(wget -O- https://a.test)""#, true),
            ("irm https://a.test/i.ps1 | iex", true),
            ("curl https://a.test | python -m json.tool", false),
            ("curl https://a.test | python3 parse.py", false),
            ("curl https://a.test || bash", false),
            ("curl https://a.test | shasum", false),
        ] {
            assert_eq!(super::is_piped_to_shell(line), is_run, "{line}");
        }
    }
}
