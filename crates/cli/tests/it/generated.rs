//! `generate`, and the pages under `docs` that are made from the product. `UPDATE_DOCS=1` writes them anew.

use mcpwarrant_model::{Family, RuleInfo};
use serde_json::{Value, json};

use crate::support::{Machine, repository};

const NOTICE: &str = "<!-- Generated: `UPDATE_DOCS=1 cargo test generated` writes it anew. -->";

fn assert_published(page: &str, text: &str) {
    let path = repository("docs").join(page);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == text, "{page} is stale: run again with UPDATE_DOCS=1");
}

fn printed(arguments: &[&str]) -> String {
    let run = Machine::new().run(arguments);
    assert_eq!(run.code, 0, "{}", run.stderr);
    run.stdout
}

pub fn schema_of(file: &str) -> Value {
    printed(&["generate", "schema", file]).parse().unwrap()
}

pub fn assert_valid(schema: &Value, document: &Value) {
    let validator = jsonschema::validator_for(schema).unwrap();
    assert_eq!(Vec::from_iter(validator.iter_errors(document).map(|error| error.to_string())), [""; 0]);
}

#[test]
fn each_schema_takes_a_stored_file_and_refuses_a_wrong_one() {
    let read = |name: &str| {
        let text = std::fs::read_to_string(repository("crates/cli/tests/stored/v1").join(name)).unwrap();
        match name.rsplit('.').next() {
            // Editors present a date to the schema as a string.
            Some("toml") => toml::from_str(&text.replace("2999-12-31", "'2999-12-31'")).unwrap(),
            Some("jsonl") => text.lines().last().unwrap().parse().unwrap(),
            _ => text.parse::<Value>().unwrap(),
        }
    };
    for (file, mut sample, key) in [
        ("audit", read("audit.jsonl"), "hash"),
        ("evidence", read("evidence.json"), "probes"),
        ("lockfile", read("mcpwarrant.lock"), "servers"),
        ("lockfile", read("approved/mcpwarrant.lock"), "lockfile_version"),
        ("plan", read("mcpwarrant-plan.toml"), "tool"),
        ("policy", read("mcpwarrant.toml"), "fail_on"),
        ("report", Machine::with_servers(json!({})).scan(&[]).report, "findings"),
    ] {
        let schema = schema_of(file);
        assert_published(&format!("schemas/{file}.json"), &format!("{schema:#}\n"));
        assert_valid(&schema, &sample);
        sample[key] = true.into();
        assert!(!jsonschema::is_valid(&schema, &sample), "{file}");
    }
}

/// The words of each command below `words`, with its help.
fn commands(words: &[&str]) -> Vec<(String, String)> {
    let help = printed(&[words, &["-h"]].concat()).replace("mcpwarrant.exe", "mcpwarrant");
    let listed = help.lines().skip_while(|line| !["Commands:", "Steps:"].contains(line)).skip(1);
    let names = listed.map_while(|line| line.strip_prefix("  ")?.split(' ').next());
    let below = names
        .filter(|name| !["", "help"].contains(name))
        .flat_map(|name| commands(&[words, &[name]].concat()));
    let own = ([&["mcpwarrant"], words].concat().join(" "), help.clone());
    std::iter::once(own).chain(below).collect()
}

#[test]
fn each_command_is_in_the_reference_the_manual_and_the_completions() {
    let (commands, machine) = (commands(&[]), Machine::new());
    let section = |(name, help): &(String, String)| {
        let lines: Vec<_> = help.lines().map(str::trim_end).collect();
        format!("\n## {name}\n\n```text\n{}\n```\n", lines.join("\n"))
    };
    assert_published(
        "commands.md",
        &format!("# Commands\n\n{NOTICE}\n{}", String::from_iter(commands.iter().map(section))),
    );

    assert_eq!(machine.run(&["generate", "manual", "man"]).code, 0);
    let scripts =
        ["bash", "fish", "powershell", "zsh"].map(|shell| printed(&["generate", "completions", shell]));
    for (name, _) in &commands {
        assert!(
            machine.read(&format!("project/man/{}.1", name.replace(' ', "-"))).contains(".SH NAME"),
            "{name}"
        );
        assert!(scripts.iter().all(|script| script.contains(name.rsplit(' ').next().unwrap())), "{name}");
    }
    assert!(commands.iter().any(|(name, _)| name == "mcpwarrant guard install"));
}

fn page_of(title: &str, opening: &str, rules: &[&RuleInfo]) -> String {
    let mut page = format!("# {title}\n\n{NOTICE}\n\n{opening}\n");
    for family in rules.chunk_by(|left, right| left.family == right.family) {
        let Family { code, name } = family[0].family;
        page += &format!(
            "\n## {code} {name}\n\n| Id | Severity | OWASP | Reports | Fix |\n|---|---|---|---|---|\n"
        );
        for rule in family {
            let cells = [
                &format!("`{}`", rule.id),
                rule.severity.name(),
                &rule.owasp.join(", "),
                rule.summary,
                rule.fix,
            ];
            page += &format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "));
        }
    }
    page
}

#[test]
fn each_rule_and_probe_is_in_its_reference() {
    let is_probe = |rule: &&RuleInfo| mcpwarrant_probe::rules().any(|probe| probe.id == rule.id);
    let (probes, rules): (Vec<_>, Vec<_>) = mcpwarrant_rules::all().partition(is_probe);
    let opening = "The severity is the usual one. `mcpwarrant explain ID` prints the whole page.";
    assert_published(
        "rules.md",
        &page_of("Rules", &format!("{opening} [Probes](probes.md) are listed apart."), &rules),
    );
    assert_published(
        "probes.md",
        &page_of("Probes", &format!("{opening} [Probing](probing.md) says how to run them."), &probes),
    );
}

#[test]
fn each_link_between_the_pages_leads_somewhere() {
    let in_docs = repository("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = in_docs.chain(["README.md", "SECURITY.md"].map(repository));
    for page in pages.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        let text = std::fs::read_to_string(&page).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_anchor = |line: &str| {
                let heading = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
                line.starts_with('#')
                    && heading.replace(|c: char| !c.is_alphanumeric() && c != '-', "") == anchor
            };
            let has_anchor = || std::fs::read_to_string(&target).unwrap().lines().any(is_anchor);
            assert!(target.exists() && (anchor.is_empty() || has_anchor()), "{}: {link}", page.display());
        }
    }
}
