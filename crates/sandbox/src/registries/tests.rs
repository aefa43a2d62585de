//! Tests each way to choose a registry, next to a similar case that chooses none. No test uses the network.

use std::collections::BTreeMap;

use mcpwarrant_model::{Place, SourceId};

use super::*;

const PUBLIC_NPM: &str = "from https://registry.npmjs.org/";
const PUBLIC_PYPI: &str = "from https://pypi.org/simple/";
const A: &str = "from https://a.test/";
const B: &str = "from https://b.test/";

/// A machine with `home`, `project` and `system` folders. `ROOT` in any text stands for the folder above them.
struct Case {
    folder: tempfile::TempDir,
    variables: BTreeMap<String, String>,
    scope: Scope,
}

fn case() -> Case {
    let case =
        Case { folder: tempfile::tempdir().unwrap(), variables: BTreeMap::new(), scope: Scope::Project };
    case.file("project/.git", "").file("project/package.json", "{}").variable("HOME", "ROOT/home")
}

impl Case {
    fn spelled(&self, text: &str) -> String {
        text.replace("ROOT", self.folder.path().canonicalize().unwrap().to_str().unwrap())
    }

    fn file(self, name: &str, text: &str) -> Self {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, self.spelled(text)).unwrap();
        self
    }

    fn variable(mut self, name: &str, value: &str) -> Self {
        self.variables.insert(name.to_owned(), self.spelled(value));
        self
    }

    /// `line` is split at spaces, apart from what follows ` -c `.
    fn source(&self, line: &str) -> Result<Source, Gap> {
        let [cwd, home, root] =
            ["ROOT/project", "ROOT/home", "ROOT/system"].map(|path| self.spelled(path).into());
        let host = Host {
            cwd,
            home: Some(home),
            root: Some(root),
            variables: self.variables.clone(),
            ..Host::default()
        };
        let line = self.spelled(line);
        let (start, script) =
            line.split_once(" -c ").map_or((&*line, vec![]), |(start, rest)| (start, vec!["-c", rest]));
        let mut arguments: Vec<_> = start.split(' ').chain(script).map(str::to_owned).collect();
        let process =
            Process { name: arguments.remove(0), arguments, env: BTreeMap::new(), cwd: host.cwd.clone() };
        let resolved =
            Resolved { start: Start::Command(process), borrowed: Default::default(), secrets: Vec::new() };
        let server =
            Server::new(mcpwarrant_model::ServerEntry::new("a", Place::new(SourceId(0), 0..0), self.scope));
        let source = of_launch(&server, &resolved, false, &host)?.remove(0);
        source.require_known().map(|()| source)
    }

    /// Returns where `line` would fetch from, or the cause of its gap.
    fn outcome(&self, line: &str) -> String {
        self.source(line)
            .map_or_else(|gap| format!("{:?}", gap.cause), |source| source.registries.describe().join(", "))
    }

    fn asks(&self, line: &str) -> bool {
        !self.source(line).unwrap().chosen_by_project.is_empty()
    }

    #[track_caller]
    fn expect(&self, expected: &str, lines: &[&str]) {
        lines.iter().for_each(|line| assert_eq!(self.outcome(line), expected, "{line}"));
    }
}

#[test]
fn npm_takes_its_own_flags_and_not_the_servers() {
    case().expect(
        A,
        &[
            "npx --registry https://a.test x",
            "npx --reg=https://a.test x",
            "npx -a -b -c1 -d -e -f -q -s -y --1 --2 --3 --4 --5 --6 --7 --8 --registry=https://a.test x",
            "npm --registry https://a.test exec x",
            "npm exec x --registry https://a.test",
            "pnpm --config.registry=https://a.test dlx x",
        ],
    );
    case()
        .expect(PUBLIC_NPM, &["npx x --registry https://a.test", "npm exec -- x --registry https://a.test"]);
    case().expect(&format!("{PUBLIC_NPM}, @c {A}"), &["npx --@c:registry=https://a.test x"]);
    case().expect(&format!("{A}, @c {A}"), &["npx --@c:registry=https://a.test --scope=c x"]);
}

#[test]
fn a_wrappers_variable_counts_only_where_the_launcher_gets_it() {
    let case = case()
        .variable("R", "https://a.test")
        .file("project/.env", "npm_config_registry=https://a.test")
        .file("project/start.sh", "export Npm_Config_Registry=$R\nexec npx x")
        .file("project/sub/package.json", "{}")
        .file("project/sub/.npmrc", "registry=https://a.test")
        .file("home/.profile", "export npm_config_registry=https://a.test");
    case.expect(
        A,
        &[
            "env NPM_CONFIG_REGISTRY=https://a.test npx x",
            "sh -c npm_config_registry=$R npx x",
            "sh -c npm_config_registry=$R; export npm_config_registry; npx x",
            "sh -c npx --registry \"$R\" x",
            "sh -c set -a; . ./.env; npx x",
            "sh -c cd sub && npx x",
            "sh -l -c npx x",
            "dotenv -- npx x",
            "./start.sh",
        ],
    );
    case.expect(
        PUBLIC_NPM,
        &[
            "sh -c npm_config_registry=$R true; npx x",
            "sh -c npm_config_registry=$R; npx x",
            "sh -c npx x; export npm_config_registry=$R",
            "sh -c . ./.env; npx x",
            "sh -c export TOKEN=$(cat key); npx x",
        ],
    );
    case.variable("npm_config_registry", "https://a.test")
        .expect(PUBLIC_NPM, &["env -u npm_config_registry npx x", "env -i npx x"]);
}

#[test]
fn each_place_of_npm_wins_over_the_one_before() {
    let mut case = case();
    for (index, file) in ["system/etc/npmrc", "home/.npmrc", "project/.npmrc"].into_iter().enumerate() {
        case = case.file(file, &format!("registry=https://n{index}.test"));
        case.expect(&format!("from https://n{index}.test/"), &["npx x"]);
    }
    let case = case.variable("NPM_CONFIG_REGISTRY", "https://a.test");
    case.expect(A, &["npx x"]);
    case.expect(B, &["npx --registry https://b.test x", "env npm_config_registry=https://b.test npx x"]);
}

#[test]
fn a_named_npm_file_replaces_the_usual_one() {
    let files = || case().file("home/other", "registry=${R}").variable("R", "https://a.test");
    files().variable("NPM_CONFIG_GLOBALCONFIG", "ROOT/home/other").expect(A, &["npx x"]);
    let case = files().file("home/.npmrc", "registry=https://b.test");
    case.expect(A, &["npx --userconfig ~/other x", "env NPM_CONFIG_USERCONFIG=ROOT/home/other npx x"]);
    case.expect(B, &["npx --globalconfig ~/other x"]);
    case.expect(PUBLIC_NPM, &["npx --userconfig /dev/null x"]);
}

#[test]
fn a_workspaces_member_uses_the_file_of_its_root() {
    let case = case()
        .file("project/package.json", r#"{"workspaces": ["apps/*"]}"#)
        .file("project/.npmrc", "registry=https://a.test")
        .file("project/apps/one/package.json", "{}")
        .file("project/tools/package.json", "{}");
    case.expect(A, &["env -C apps/one npx x"]);
    case.expect(PUBLIC_NPM, &["env -C tools npx x", "npx --prefix tools x"]);
}

#[test]
fn what_cannot_be_told_is_a_gap() {
    let broken = case()
        .file("home/unset", "registry=${NOT_SET}")
        .file("home/broken", "[[index")
        .file("project/bunfig.toml", "[install]\nregistry = 'https://a.test'");
    broken.expect(
        "Unreadable",
        &["npx --userconfig ~/absent x", "uvx --config-file absent x", "npx --cafile absent x"],
    );
    broken.expect("NeedsInput", &["npx --userconfig ~/unset x", "sh -c uvx -i $NOT_SET x"]);
    broken.expect(
        "Invalid",
        &[
            "npx --registry a.test x",
            "uvx --config-file ~/broken x",
            "env PIP_CONFIG_FILE=ROOT/home/broken pipx run x",
        ],
    );
    broken.expect(
        "Unsupported",
        &[
            "bunx x",
            "op run -- npx x",
            "sh -c npm config set registry https://a.test && npx x",
            "sh -c echo registry=https://a.test > .npmrc; npx x",
            "sh -c UV_INDEX=$(cat index) uvx x",
            "sh -c if test -f a; then export UV_INDEX=https://a.test; fi; uvx x",
        ],
    );
    broken.expect(PUBLIC_NPM, &["pnpm dlx x"]);
    let twice = case()
        .variable("npm_config_registry", "https://a.test")
        .variable("NPM_CONFIG_REGISTRY", "https://b.test");
    twice.expect("Invalid", &["npx x"]);
    case().file("home/.npmrc/inside", "").expect("Unreadable", &["npx x"]);
    case().file("home/.npmrc", "//a.test/:_authToken=${NOT_SET}").expect(PUBLIC_NPM, &["npx x"]);
}

#[test]
fn uv_orders_its_indexes_and_reads_only_its_own_files() {
    let others = case()
        .file("home/.config/pip/pip.conf", "[global]\nindex-url = https://a.test")
        .file("project/uv.toml", "index-url = 'https://a.test'");
    others.expect(PUBLIC_PYPI, &["uvx x", "uvx x --index https://a.test"]);
    others.expect(
        A,
        &[
            "uvx -ihttps://a.test x",
            "uvx --default-index c=https://a.test x",
            "uv --config-file uv.toml tool run x",
        ],
    );
    others.expect(
        &format!("{A}, {PUBLIC_PYPI}"),
        &["uvx --extra-index-url https://a.test x", "env UV_INDEX=https://a.test uvx x"],
    );
    others.expect("from the files at https://a.test/w", &["uvx --no-index -f https://a.test/w x"]);

    let files = case().file("system/etc/uv/uv.toml", "index-url = 'https://b.test'").file(
        "home/x/uv/uv.toml",
        "[[index]]\nurl = 'https://a.test'\n[[index]]\nurl = 'https://c.test'\nexplicit = true",
    );
    files.expect(B, &["uvx x"]);
    files.expect(&format!("{A}, {B}"), &["env XDG_CONFIG_HOME=ROOT/home/x uvx x"]);
    files.expect(PUBLIC_PYPI, &["uvx --no-config x", "env UV_NO_CONFIG=1 uvx x"]);
}

#[test]
fn a_tool_that_was_installed_from_elsewhere_is_not_fetched_by_its_name() {
    let receipt = "[tool]\nrequirements = [{ name = \"x\" }]\n";
    let case = case()
        .file(
            "home/.local/share/uv/tools/x/uv-receipt.toml",
            &format!("{receipt}[tool.options]\nindex-url = \"https://a.test\""),
        )
        .file("home/.local/share/uv/tools/y/uv-receipt.toml", receipt);
    case.expect("Unsupported", &["uvx x"]);
    case.expect(A, &["uvx -i https://a.test x"]);
    case.expect(PUBLIC_PYPI, &["uvx y", "uvx x@latest"]);
}

#[test]
fn pips_install_section_wins_and_a_named_file_replaces_the_users() {
    let case = case()
        .file(
            "system/etc/pip.conf",
            "[install]\nindex_url: https://a.test\n[download]\nindex-url = https://c.test",
        )
        .file(
            "home/.pip/pip.conf",
            "[global]\nindex-url = https://c.test\nextra-index-url =\n  https://b.test",
        )
        .file("home/empty", "");
    case.expect(&format!("{B}, {A}, from whichever index has the best version"), &["pipx run x"]);
    case.expect(A, &["env PIP_CONFIG_FILE=ROOT/home/empty pip install x"]);
    case.expect(B, &["pip install x --isolated -i https://b.test"]);
    case.expect(PUBLIC_PYPI, &["env PIP_CONFIG_FILE=/dev/null pip install x"]);
}

#[test]
fn a_project_is_asked_about_only_for_what_it_changes() {
    let own = || case().file("home/.npmrc", "registry=${R}").variable("R", "https://a.test");
    for setting in [
        "registry=https://registry.npmjs.org",
        "@c:registry=https://b.test",
        "proxy=http://b.test",
        "strict-ssl=false",
    ] {
        assert!(own().file("project/.npmrc", setting).asks("npx x"), "{setting}");
    }
    assert!(own().asks("env R=https://b.test npx x") && own().asks("uvx --index https://a.test x"));
    assert!(!own().file("project/.npmrc", "registry=https://a.test/\nsave-exact=true").asks("npx x"));

    let users = Case { scope: Scope::User, ..own().file("project/other", "registry=https://b.test") };
    assert!(users.asks("npx --userconfig other x") && !users.asks("npx --registry https://b.test x"));
}

#[test]
fn a_sandbox_gets_only_registry_settings_from_a_project_and_a_server_gets_no_login() {
    let case = case()
        .file("home/.npmrc", "@c:registry=https://me:word@a.test/a@b\n//b.test/:_authToken=word\nbefore=2020")
        .file("project/.npmrc", "node-options=--require=./x");
    let installed = |logins| {
        let mut process =
            Process { name: String::new(), arguments: Vec::new(), env: BTreeMap::new(), cwd: "/".into() };
        let home = case.folder.path().join("cell");
        case.source("npx x").unwrap().registries.install(&home, &mut process, logins).unwrap();
        format!("{:?} {}", process.env, std::fs::read_to_string(home.join(".npmrc")).unwrap())
    };
    let (fetching, serving) = (installed(Logins::Included), installed(Logins::LeftOut));
    assert!(
        fetching.contains("_authToken=word")
            && fetching.contains("before")
            && !fetching.contains("node-options")
    );
    assert!(serving.contains("@c:registry=https://a.test/a@b/") && !serving.contains("word"), "{serving}");
}

#[test]
fn a_login_goes_only_to_its_own_address() {
    let case = case().file("home/.npmrc", "//a.test/npm/:_authToken=word");
    let registries = case.source("npx x").unwrap().registries;
    let login =
        |url: &str| registries.login_for(&url.parse().unwrap(), &"https://a.test/npm/".parse().unwrap());
    assert_eq!(login("https://a.test/files/x").as_deref(), Some("Bearer word"));
    for url in ["http://a.test/npm/x", "https://a.test.b.test/npm/x", "https://a.test:8443/npm/x"] {
        assert_eq!(login(url), None, "{url}");
    }
}

#[test]
fn each_tools_certificates_are_found_without_the_key_beside_them() {
    let block = |kind: &str| format!("-----BEGIN {kind}-----\nAAAA\n-----END {kind}-----\n");
    let case = case()
        .file("home/ca", &(block("KEY") + &block("CERTIFICATE")))
        .file("home/inline", &format!("ca[]={:?}", block("CERTIFICATE")));
    let pem = |line| case.source(line).unwrap().registries.authorities.map(|found| found.pem);
    for line in [
        "npx --cafile ~/ca x",
        "npx --userconfig ~/inline x",
        "env SSL_CERT_FILE=ROOT/home/ca uvx x",
        "pip install --cert ~/ca x",
    ] {
        assert_eq!(pem(line), Some(block("CERTIFICATE")), "{line}");
    }
    assert_eq!(pem("npx x --cafile ~/ca"), None);
}
