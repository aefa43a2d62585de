use mcpwarrant_model::{Launch, Place, Reach, SourceId, Word};
use proptest::prelude::*;

use super::{Analysis, split_command};

const COMMIT: &str = "0f1e2d3c4b5a69788796a5b4c3d2e1f00f1e2d3c";

/// `line` is read as a config's `command`.
fn launch(line: &str) -> Launch {
    let mut analysis = Analysis::default();
    analysis.command(&split_command(&Word::new(line, Place::new(SourceId(0), 0..line.len()))));
    analysis.launch
}

/// "name version", with `!` after a pinned one.
fn package(line: &str) -> String {
    let describe = |p: &mcpwarrant_model::Package| {
        format!("{} {}{}", p.name, p.version.as_deref().unwrap_or("-"), if p.pinned { "!" } else { "" })
    };
    launch(&line.replace('§', COMMIT)).package().map(describe).unwrap_or_default().replace(COMMIT, "§")
}

#[test]
fn launchers_give_their_package_and_whether_it_is_pinned() {
    for (line, expected) in [
        ("npx -y @acme/db", "@acme/db -"),
        ("npx --registry https://r.test -y @acme/db@1.2.3 --x y@latest", "@acme/db 1.2.3!"),
        ("npx db@1.2", "db 1.2"),
        ("npx db@1.2.x", "db 1.2.x"),
        ("npx db@~1.2.3", "db ~1.2.3"),
        ("npx -p @acme/kit@2.0.0-rc.1 db", "@acme/kit 2.0.0-rc.1!"),
        ("npx alias@npm:real@1.0.0", "real 1.0.0!"),
        ("npx github:acme/db#§", "github:acme/db §!"),
        ("npx acme/db#v1.2.3", "acme/db v1.2.3"),
        ("npx https://h.test/db-1.2.3.tgz", "https://h.test/db-1.2.3.tgz -"),
        ("npx db@${VERSION:-1.2.3}", "db 1.2.3!"),
        ("npx ./server", ""),
        ("npm run serve", ""),
        ("npm x --yes -- db@1.0.0", "db 1.0.0!"),
        ("pnpm --package=kit dlx db", "kit -"),
        ("bunx --bun db@next", "db next"),
        ("node /opt/npm/bin/npx-cli.js -y db", "db -"),
        ("uvx -p 3.12 Acme_DB[cli]==1.2", "Acme_DB 1.2!"),
        ("uvx --with 'mcp<2' db@0.1a4", "db 0.1a4!"),
        ("uvx db~=1.2", "db ~=1.2"),
        ("uvx --from git+ssh://git@h.test/a/db@feat/x#subdirectory=s db", "git+ssh://git@h.test/a/db feat/x"),
        ("uvx --from 'db @ git+https://h.test/a/db@§' db", "git+https://h.test/a/db §!"),
        ("uvx --from . db", ""),
        ("uv run --with httpx,db==1.0 db", "db 1.0!"),
        ("uv --directory /srv run main.py", ""),
        ("python3.12 -m pipx run --spec db==1.0 serve", "db 1.0!"),
        ("python -m db", ""),
        ("docker run -ie TOKEN --rm h.test:5000/db", "h.test:5000/db -"),
        ("podman run -eA=b --pull always db:1.2.3-slim", "db 1.2.3-slim!"),
        ("docker run db:1.2", "db 1.2"),
        ("docker run db:latest@sha256:§", "db sha256:§!"),
        ("docker compose run db", ""),
        ("deno -A jsr:@acme/db@1.2.3/cli", "@acme/db 1.2.3!"),
        ("deno run main.ts", ""),
        ("go run h.test/db@main", "h.test/db main"),
        ("dnx Acme.Db --yes --version 1.2.3 -- --version 9", "Acme.Db 1.2.3!"),
    ] {
        assert_eq!(package(line), expected, "{line}");
    }
}

#[test]
fn each_spelling_of_a_launchers_flag_is_read_and_an_unknown_one_is_noted() {
    for line in [
        "uvx -qp 3.12",
        "uvx -qqp3.12",
        "uvx -p=3.12 -n",
        "uvx --constraint c.txt --override o.txt",
        "uv -q --no-cache-dir tool run --preview-features a",
        "uvx --made-up=1",
        "bunx --bun",
        "npx -yq",
        "npx -yp",
        "npx --loglev warn --prefer-off",
        "npx -registry https://r.test --no-audit",
        "npx --made-up --",
        "pipx run --pyth=3.12 -qi https://r.test",
    ] {
        let line = format!("{line} db@1.0.0 other");
        assert_eq!(
            (package(&line), launch(&line).unknown_flag.is_none()),
            ("db 1.0.0!".to_owned(), true),
            "{line}"
        );
    }
    for line in [
        "uvx --made-up db@1.0.0 other",
        "bunx --made-up db@1.0.0 other",
        "pnpm --made-up dlx db@1.0.0 other",
        "npx -y --made-up db@1.0.0 other",
    ] {
        assert_eq!((&*package(line), &*launch(line).unknown_flag.unwrap().text), ("db 1.0.0!", "--made-up"));
    }
    assert_eq!(launch("uvx -qihttps://r.test db").registries[0].text, "https://r.test");
}

#[test]
fn wrappers_are_seen_through() {
    for line in [
        "cmd /d /C npx -y db@1.0.0",
        r#"cmd.exe /c "set A=b && npx -y db@1.0.0""#,
        r"C:\Program Files\nodejs\npx.cmd -y db@1.0.0",
        r#"pwsh -ep Bypass -c "$env:A='b'; & npx db@1.0.0""#,
        "powershell -enc bgBwAHgAIABkAGIAQAAxAC4AMAAuADAA",
        "wsl -d Debian -e npx db@1.0.0",
        r#"bash -euo pipefail -c "cd /; V=1.0.0; A=$(id -u) exec npx db@$V 2>&1""#,
        "env -i -u A B=c npx db@1.0.0",
        "env -S 'npx db@1.0.0'",
        "op run --env-file .env -- npx db@1.0.0",
        "any-vault exec prod -- npx db@1.0.0",
        "timeout 30 nice npx db@1.0.0",
        "cd /srv && npx db@1.0.0",
        "supergateway --port 1 --stdio 'npx db@1.0.0'",
        "mcp-proxy -e A b npx db@1.0.0",
    ] {
        assert_eq!(package(line), "db 1.0.0!", "{line}");
    }
}

#[test]
fn a_path_with_spaces_is_one_word() {
    for (line, count) in
        [("/Apps/My App/bin/my server", 1), ("/Apps/My App/serve --quiet", 2), ("serve --a b", 3)]
    {
        assert_eq!(split_command(&Word::new(line, Place::new(SourceId(0), 0..0))).len(), count, "{line}");
    }
}

#[test]
fn a_bridge_gives_its_target_and_a_server_does_not() {
    for (line, expected) in [
        ("npx mcp-remote --resource http://r.test http://t.test/mcp", &["http://t.test/mcp"][..]),
        ("npx supergateway --sse=http://t.test/mcp --baseUrl http://b.test", &["http://t.test/mcp"]),
        ("uvx mcp-proxy -H Origin http://o.test http://t.test/mcp", &["http://t.test/mcp"]),
        ("docker run h.test/mcp-proxy http://t.test/mcp", &["http://t.test/mcp"]),
        ("npx dashboards --url http://grafana.test", &[]),
    ] {
        assert_eq!(
            launch(line).endpoints.iter().map(|url| &url.text).collect::<Vec<_>>(),
            expected,
            "{line}"
        );
    }
}

#[test]
fn a_download_is_an_installer_only_if_it_is_run() {
    for (script, runs) in [
        ("curl -fsSL § | sudo bash -s -- x", true),
        ("wget -qO- § | tee log | python3 -", true),
        ("bash <(curl -s §)", true),
        ("eval \\\"$(curl -s §)\\\"", true),
        ("curl -o /tmp/i.sh § && chmod +x /tmp/i.sh && /tmp/i.sh", true),
        ("curl § > i.py; python i.py", true),
        ("curl -s § | python3 parse.py", false),
        ("TOKEN=$(curl -s §) ./serve", false),
        ("node serve.js --token $(curl -s §)", false),
        ("curl -sf § || bash", false),
        ("curl -o data.json § && node serve.js --data x data.json", false),
    ] {
        let found = launch(&format!("sh -c \"{}\"", script.replace('§', "https://h.test/i"))).installers;
        assert_eq!(
            found.iter().map(|url| &*url.text).collect::<Vec<_>>(),
            Vec::from_iter(runs.then_some("https://h.test/i")),
            "{script}"
        );
    }
    for script in [
        "irm § | iex",
        "iex (iwr §).Content",
        "(iwr §).Content | iex",
        "iex ((New-Object Net.WebClient).DownloadString('§'))",
    ] {
        let line = format!("pwsh -c \"{}\"", script.replace('§', "https://h.test/i"));
        assert_eq!(
            launch(&line).installers.iter().map(|url| &*url.text).collect::<Vec<_>>(),
            ["https://h.test/i"],
            "{script}"
        );
    }
}

#[test]
fn wide_access_is_told_from_narrow() {
    for (line, expected) in [
        ("npx files /", Some(Reach::Disk)),
        (r"npx files D:\", Some(Reach::Disk)),
        ("npx files /srv/..", Some(Reach::Disk)),
        ("npx files --root=/mnt/c", Some(Reach::Disk)),
        ("npx files ./a,~/", Some(Reach::Home)),
        ("npx files ${env:USERPROFILE}", Some(Reach::Home)),
        ("npx files /Users/kim/", Some(Reach::Home)),
        ("env ALLOWED_DIRS=/home/kim files", Some(Reach::Home)),
        ("env DOCKER_HOST=unix:///run/docker.sock serve", Some(Reach::EngineSocket)),
        (r"docker run -v C:\:/c db", Some(Reach::Disk)),
        ("docker run -v ${env:HOME}:/h:ro db", Some(Reach::Home)),
        ("docker run --mount source=/var/run,target=/r db", Some(Reach::EngineSocket)),
        ("docker run --cap-add=sys_admin db", Some(Reach::Privileged)),
        ("docker run --pid host db", Some(Reach::HostNamespace)),
        ("npx files ~/notes /home/kim/work .", None),
        ("npx api --base-path / --exclude-dir ~", None),
        ("env HOME=/home/kim serve", None),
        ("uv --directory /home/kim run serve.py", None),
        ("sh -c 'cd ~ && serve'", None),
        ("docker run --privileged=false -v data:/ -w / db / --privileged", None),
    ] {
        assert_eq!(launch(line).grants.iter().map(|grant| grant.reach).min(), expected, "{line}");
    }
}

proptest! {
    #[test]
    fn no_command_line_panics_or_hangs(
        line in r#"((sh -c|cmd /c|pwsh -c|npx|uvx|docker run|env|curl|iex|-v|--with|git\+|é|a)| |[-@:/\\=$(){}'"`|&;<>#,^\n]){0,24}"#
    ) {
        prop_assert!(launch(&line).packages.iter().all(|package| !package.name.is_empty()));
    }
}
