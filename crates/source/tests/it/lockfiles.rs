use crate::{found, review};

/// Returns "name version at location" for each dependency, where the location is the text that it points at.
fn dependencies(path: &str, text: &str) -> Vec<String> {
    let review = review(&[(path, text)]);
    assert!(review.gaps.is_empty(), "{path}");
    let specs = review.dependencies.iter().map(|package| &package.spec);
    specs.map(|spec| format!("{} at {}", spec.text, &text[spec.place.span.range()])).collect()
}

#[test]
fn each_format_gives_its_releases() {
    for (path, text, expected) in [
        (
            "package-lock.json",
            "{\"packages\": {\n\"node_modules/d\": {\"version\": \"2.0.0\", \"dev\": true},\n  \"node_modules/x/node_modules/@a/b\": {\n\"version\": \"1.2.3\"}}}",
            r#"@a/b 1.2.3 at "node_modules/x/node_modules/@a/b": {"#,
        ),
        (
            "package-lock.json",
            r#"{"packages":{"":{"version":"9.0.0"},"node_modules/a":{"version":"1.0.0"}}}"#,
            r#"a 1.0.0 at "node_modules/a""#,
        ),
        (
            "npm-shrinkwrap.json",
            r#"{"version":"9.0.0","dependencies":{"d":{"version":"file:d","dependencies":{"a":{"version":"1.0.0"}}}}}"#,
            r#"a 1.0.0 at "a""#,
        ),
        (
            "package.json",
            "{\"dependencies\": {\n  \"a\": \"1.0.0\",\n\"b\": \"^1.0.0\"}}",
            r#"a 1.0.0 at "a": "1.0.0","#,
        ),
        (
            "yarn.lock",
            "\"@a/b@^1\", \"@a/b@^1.2\":\n  version \"1.2.3\"\n",
            r#"@a/b 1.2.3 at "@a/b@^1", "@a/b@^1.2":"#,
        ),
        (
            "yarn.lock",
            "__metadata:\n  version: 8\n\"@a/b@npm:^1\":\n  version: 1.2.3\n",
            r#"@a/b 1.2.3 at "@a/b@npm:^1":"#,
        ),
        (
            "pnpm-lock.yaml",
            "packages:\n  '@a/b@1.2.3':\n    engines: x\n  '@a/b@1.2.3(z@4)':\n",
            "@a/b 1.2.3 at '@a/b@1.2.3':",
        ),
        ("bun.lock", r#"{"packages": {"@a/b": ["@a/b@1.2.3", ""],},}"#, r#"@a/b 1.2.3 at "@a/b""#),
        (
            "uv.lock",
            "version = 1\n[[package]]\nname = \"mcp\"\nversion = \"1.2.3\"\n",
            r#"mcp 1.2.3 at name = "mcp""#,
        ),
        (
            "pyproject.toml",
            "[project]\ndependencies = ['httpx', 'mcp==1.2.3']\n",
            "mcp 1.2.3 at 'mcp==1.2.3'",
        ),
        (
            "requirements.txt",
            "# a==1\nmcp[cli]==1.2.3 ; os_name > 'a'\nhttpx>=1\n",
            "mcp 1.2.3 at mcp[cli]==1.2.3 ; os_name > 'a'",
        ),
        (
            "METADATA",
            "Requires-Dist: a==1\nRequires-Dist: b==1; extra == 'x'\n",
            "a 1 at Requires-Dist: a==1",
        ),
        (
            "go.mod",
            "go 1.25\nrequire (\n\ta.test/b v1.2.3 // indirect\n)\n",
            "a.test/b 1.2.3 at a.test/b v1.2.3 // indirect",
        ),
    ] {
        assert_eq!(dependencies(path, text), [expected], "{path}");
    }
}

#[test]
fn cargo_nuget_and_gradle_locks_give_published_releases() {
    let cargo = r#"package = [
        { name = "own", version = "0.1.0" },
        { name = "fork", version = "1.0.0", source = "git+https://a.test/fork" },
        { name = "rmcp", version = "1.2.3", source = "registry+https://github.com/rust-lang/crates.io-index" },
    ]"#;
    assert_eq!(dependencies("Cargo.lock", cargo), ["rmcp 1.2.3 at name"]);
    let nuget = r#"{"dependencies": {"net8.0": {"own": {"type": "Project"}, "A.B": {"resolved": "1.2.3"}}}}"#;
    assert_eq!(dependencies("packages.lock.json", nuget), [r#"A.B 1.2.3 at "A.B""#]);
    let gradle =
        "# a:b:1=c\na.b:c:1.2=runtime,testRuntime\na.b:d:1.2=testRuntime,unitTestRuntime\nempty=runtime\n";
    assert_eq!(dependencies("gradle.lockfile", gradle), ["a.b:c 1.2 at a.b:c:1.2=runtime,testRuntime"]);
}

/// Returns "name version" for each dependency.
fn releases(path: &str, text: &str) -> Vec<String> {
    review(&[(path, text)]).dependencies.into_iter().map(|package| package.spec.text).collect()
}

#[test]
fn dotnet_projects_give_exact_versions() {
    let project = r#"<Project><PropertyGroup><V>3.0</V></PropertyGroup><ItemGroup>
        <PackageReference Include="A" Version="1.0" />
        <PackageReference Include="B"><Version>[2.0]</Version></PackageReference>
        <PackageVersion Include="C" Version="$(V)" />
        <PackageReference Include="Floating" Version="1.*" />
        <PackageReference Include="Range" Version="[1.0,2.0]" />
        <PackageReference Include="Unknown" Version="1.$(W)" />
        <!-- <PackageReference Include="Comment" Version="1.0" /> -->
    </ItemGroup></Project>"#;
    for path in ["src/Server.csproj", "Directory.Packages.props"] {
        assert_eq!(releases(path, &format!("\u{feff}{project}")), ["A 1.0", "B 2.0", "C 3.0"]);
    }
}

#[test]
fn a_pom_gives_exact_versions_outside_tests() {
    let one = |name, rest| {
        format!("<dependency><groupId>g</groupId><artifactId>{name}</artifactId>{rest}</dependency>")
    };
    let managed = one("b", "<version>2.0</version>") + &one("unused", "<version>1.0</version>");
    let listed = [
        one("a", "<version>${a.version}</version>"),
        one("b", ""),
        one("inherited", ""),
        one("range", "<version>[1.0,)</version>"),
        one("junit", "<version>1.0</version><scope>test</scope>"),
    ];
    let pom = format!(
        "<project xmlns='urn:pom'><properties><a.version>1.0</a.version></properties>
        <dependencyManagement><dependencies>{managed}</dependencies></dependencyManagement>
        <dependencies>{}</dependencies></project>",
        listed.concat()
    );
    assert_eq!(releases("pom.xml", &pom), ["g:a 1.0", "g:b 2.0"]);
    assert!(releases("pom.xml", &"<a>".repeat(100_000)).is_empty());
}

#[test]
fn a_lockfile_above_the_limit_for_toml_and_yaml_is_read() {
    for (path, head, entry, location) in [
        (
            "uv.lock",
            "version = 1\n",
            "[[package]]\nname = \"NAME\"\nversion = \"1.0\"\n[package.a]\nb = \"HASH\"\n",
            "name = \"p299\"",
        ),
        (
            "pnpm-lock.yaml",
            "packages:\n",
            "\n  NAME@1.0:\n    resolution: {integrity: HASH}\n    deprecated: |-\n      a\n\n      b\n    hasBin: true\n",
            "p299@1.0:",
        ),
        (
            "yarn.lock",
            "__metadata:\n  version: 8\n",
            "\n\"NAME@npm:^1\":\n  version: 1.0\n  checksum: HASH\n",
            "\"p299@npm:^1\":",
        ),
    ] {
        let entry = entry.replace("HASH", &"a".repeat(8_000));
        let entries: String = (0..300).map(|index| entry.replace("NAME", &format!("p{index}"))).collect();
        let all = dependencies(path, &(head.to_owned() + &entries));
        assert_eq!((all.len(), &all[299]), (300, &format!("p299 1.0 at {location}")));
    }
}

#[test]
fn a_lockfile_that_does_not_parse_is_a_gap() {
    assert!(found(&[("uv.lock", "[[package]\n")]).ends_with("it does not parse"));
}
