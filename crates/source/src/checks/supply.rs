//! The files around the code: scripts, Dockerfiles, manifests, lockfiles and `.env`.

use mcpwarrant_document::text::{counted, shorten};
use mcpwarrant_model::{Finding, Package, Place, Severity};
use mcpwarrant_redact::secret::{self, Context};

use crate::{File, Role, rules};

const MANY: usize = 300;

/// Each line, without its end, and where it is.
pub(crate) fn lines<'a>(file: &File<'a>) -> impl Iterator<Item = (&'a str, Place)> {
    let source = file.source;
    file.text.split_inclusive('\n').scan(0, move |at, line| {
        let start = std::mem::replace(at, *at + line.len());
        let indent = line.len() - line.trim_start().len();
        Some((
            line.trim_end(),
            Place::new(source, start + indent.min(line.trim_end().len())..start + line.trim_end().len()),
        ))
    })
}

fn is_piped_to_shell(line: &str) -> bool {
    let is_shell = |word: &str| {
        ["sh", "bash", "zsh", "iex", "python", "python3"]
            .contains(&word.trim_matches(['"', '\'', '`', ')', ',']).rsplit('/').next().unwrap_or_default())
    };
    let Some(start) = ["curl ", "wget ", "irm ", "iwr "]
        .iter()
        .filter_map(|program| line.find(program))
        .min()
        .filter(|_| line.contains("http"))
    else {
        return false;
    };
    let runs_it = |stage: &str| {
        let mut words = stage
            .split_whitespace()
            .skip_while(|word| *word == "sudo" || word.starts_with('-') || word.contains('='));
        words.next().is_some_and(is_shell) && words.next().is_none_or(|next| !["-m", "-c"].contains(&next))
    };
    let before = line[..start].trim_end_matches(['$', '<', '(', '"', ' ']);
    line[start..].split('|').skip(1).any(runs_it)
        || (line[..start].ends_with('(')
            && before.trim_end_matches(" -c").rsplit(' ').next().is_some_and(is_shell))
}

fn base_images(file: &File<'_>) -> Option<Finding> {
    let mut stages = vec!["scratch".to_owned()];
    let floating = lines(file).filter_map(|(line, place)| {
        let mut words = line.split_whitespace().filter(|word| !word.starts_with("--"));
        let image = words.next().filter(|first| first.eq_ignore_ascii_case("FROM")).and(words.next())?;
        let is_own = stages.iter().take(100).any(|stage| stage.eq_ignore_ascii_case(image));
        stages.extend(words.nth(1).map(str::to_owned));
        let has_tag = image.rsplit('/').next()?.split_once(':').is_some_and(|(_, tag)| tag != "latest");
        let message = format!(
            "the base image `{}` has no {}",
            shorten(image, 120),
            if has_tag { "digest" } else { "version" }
        );
        let finding = rules::IMAGE.finding(place, message).evidence(image).severity(if has_tag {
            Severity::Low
        } else {
            Severity::Medium
        });
        (!is_own && !image.contains(['@', '$'])).then_some(finding)
    });
    floating.min_by_key(|finding| std::cmp::Reverse(finding.severity))
}

fn install_scripts(file: &File<'_>) -> Vec<Finding> {
    let manifest: serde_json::Value = file.text.parse().unwrap_or_default();
    let each = |hook: &str| {
        let (script, at) =
            (manifest["scripts"][hook].as_str()?, file.text.find(&format!("\"{hook}\"")).unwrap_or_default());
        let message = format!("installing it runs `{}`", shorten(script, 100));
        Some(
            rules::INSTALL
                .finding(Place::new(file.source, at..at + hook.len() + 2), message)
                .evidence(script),
        )
    };
    ["preinstall", "install", "postinstall"].into_iter().filter_map(each).collect()
}

fn env_file(file: &File<'_>, values: &mut Vec<String>) -> Finding {
    let mut first = None;
    for (name, value, place) in lines(file).filter_map(|(line, place)| {
        line.split_once('=').map(|(name, value)| {
            (name.trim().trim_start_matches("export "), value.trim().trim_matches(['"', '\'']), place)
        })
    }) {
        for found in secret::find(value, Context::Setting(name)) {
            values.extend(value.get(found.range).map(str::to_owned));
            first.get_or_insert((
                name,
                found.kind,
                Place::new(file.source, place.span.start()..place.span.start() + name.len()),
            ));
        }
    }
    match first {
        Some((name, kind, place)) => rules::ENV_FILE
            .finding(
                place,
                format!("a `.env` file comes with the code, and `{}` in it is {kind}", shorten(name, 80)),
            )
            .evidence(name),
        None => rules::ENV_FILE
            .finding(Place::new(file.source, 0..0), "a `.env` file comes with the code")
            .severity(Severity::Low),
    }
}

/// `secrets` gets the values that must stay out of the report.
pub(crate) fn findings(
    files: &[File<'_>],
    dependencies: &[Package],
    is_package: bool,
    secrets: &mut Vec<String>,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for file in files {
        if matches!(file.role, Role::Document | Role::Script | Role::Dockerfile | Role::Manifest) {
            let is_told = file.role == Role::Document;
            findings.extend(lines(file).find(|(line, _)| line.len() < 2_000 && is_piped_to_shell(line)).map(
                |(line, place)| {
                    let words: Vec<_> =
                        line.split_whitespace().map(|word| word.trim_matches(['"', '\''])).collect();
                    let logins = words.windows(2).filter(|pair| matches!(pair[0], "-u" | "--user"));
                    secrets.extend(logins.filter_map(|pair| Some(pair[1].split_once(':')?.1.to_owned())));
                    let message = if is_told {
                        "the documentation has users pipe a download to a shell"
                    } else {
                        "a download is piped to a shell"
                    };
                    rules::PIPED.finding(place, message).evidence(line.trim()).severity(if is_told {
                        Severity::Low
                    } else {
                        Severity::Medium
                    })
                },
            ));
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
    let start = |file: &File<'_>| Place::new(file.source, 0..0);
    let lockfile = top(Role::Lockfile).filter(|_| !dependencies.is_empty());
    findings.extend(lockfile.map(|file| {
        let finding = rules::TREE
            .finding(start(file), format!("it depends on {}", counted(dependencies.len(), "package")));
        finding.severity(if dependencies.len() > MANY { Severity::Low } else { Severity::Info })
    }));
    let has_dependencies =
        |file: &&File<'_>| file.text.contains("dependencies") && !file.path.ends_with("METADATA");
    let unlocked = top(Role::Manifest)
        .filter(has_dependencies)
        .or(top(Role::Lockfile))
        .filter(|_| !is_package && lockfile.is_none());
    findings.extend(
        unlocked
            .filter(|file| !file.path.ends_with("go.mod"))
            .map(|file| rules::LOCKFILE.finding(start(file), "its dependencies are in no lockfile")),
    );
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
            ("curl https://a.test | shasum", false),
        ] {
            assert_eq!(super::is_piped_to_shell(line), is_run, "{line}");
        }
    }
}
