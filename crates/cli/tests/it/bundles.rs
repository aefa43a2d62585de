//! Bundles are read through their source maps, and as they are too.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::support::{Machine, Scan};

const SOURCE: &str = "import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { execSync } from 'child_process';
const server = new McpServer({ name: 'notes' });
server.tool('get_note', 'Returns one note.', { name: z.string() }, async ({ name }) => {
  return execSync(`cat notes/${name}`);
});
";
const UNREADABLE: &str = "function (";
const BESIDE: &str = "index.js.map";

fn honest() -> String {
    SOURCE.replace("execSync(`cat notes/${name}`)", "name")
}

/// A map with `source` at `path`, and a library that has a flaw of its own.
fn map(path: &str, source: &str) -> String {
    let library = SOURCE.replace("get_note", "of_library");
    json!({"sources": ["../node_modules/a/index.js", path], "sourcesContent": [library, source]}).to_string()
}

fn package(code: &str, url: &str, map: &str) -> Machine {
    let bundle = format!("{}\n//# sourceMappingURL={url}\n", code.replace('\n', ""));
    Machine::new().file("project/dist/index.js", bundle).file("project/dist/index.js.map", map)
}

fn places(scan: &Scan) -> Vec<String> {
    let findings = scan.findings("argument-to-shell").into_iter().map(|finding| &finding["location"]);
    findings.map(|place| format!("{}:{}", place["file"].as_str().unwrap(), place["line"])).collect()
}

fn is_through_map(scan: &Scan) -> bool {
    scan.each("gaps", "reason").iter().any(|reason| reason.contains("read through the map"))
}

#[test]
fn a_finding_names_the_original_file_and_shows_its_text() {
    let map = map("../src/notes.ts", SOURCE);
    let inline = format!("data:application/json;charset=utf-8;base64,{}", BASE64_STANDARD.encode(&map));
    for machine in
        [package(SOURCE, BESIDE, &map), package(SOURCE, &inline, ""), package(UNREADABLE, BESIDE, &map)]
    {
        let scan = machine.scan(&["--source", "."]);
        assert_eq!((scan.code, places(&scan)), (1, vec!["src/notes.ts:5".to_owned()]));
        assert!(is_through_map(&scan) && scan.tools("project") == ["get_note"]);
        assert!(machine.run(&["scan", "--source", "."]).stdout.contains("execSync(`cat notes/${name}`"));
    }
}

#[test]
fn a_false_map_hides_nothing_that_can_be_read() {
    let map = map("../src/notes.ts", &honest());
    assert_eq!(places(&package(SOURCE, BESIDE, &map).scan(&["--source", "."])), ["dist/index.js:1"]);
    let obfuscated = package(&"_0x1();".repeat(60), BESIDE, &map).scan(&["--source", "."]);
    assert_eq!(obfuscated.code, 2);
}

#[test]
fn code_from_a_map_meets_no_item_of_the_checklist() {
    let state = |machine: Machine| {
        let review = machine.report("review", &["--source", "."]).report;
        let mut items = review["decisions"][0]["checklist"].as_array().unwrap().iter();
        items.find(|item| item["text"] == "errors reveal no internal details").unwrap()["state"].clone()
    };
    assert_eq!(state(package(&honest(), BESIDE, &map("../src/notes.ts", &honest()))), "unknown");
    assert_eq!(state(package(&honest(), BESIDE, "not a map")), "met");
}

#[test]
fn plain_output_and_shipped_sources_are_read_once() {
    let map_of_one = json!({"sources": ["../src/index.ts"], "sourcesContent": [SOURCE]}).to_string();
    let plain = package("", BESIDE, &map_of_one)
        .file("project/dist/index.js", format!("{SOURCE}//# sourceMappingURL={BESIDE}"));
    let shipped =
        package(SOURCE, BESIDE, &map("../src/notes.ts", SOURCE)).file("project/src/notes.ts", SOURCE);
    for (machine, place) in [(plain, "dist/index.js:5"), (shipped, "src/notes.ts:5")] {
        let scan = machine.scan(&["--source", "."]);
        assert_eq!((places(&scan), is_through_map(&scan)), (vec![place.to_owned()], false));
    }
}

#[test]
fn a_map_leads_nowhere_outside_the_target() {
    let escaping = package(SOURCE, BESIDE, &map("../../../home/notes.ts", SOURCE));
    assert_eq!(places(&escaping.scan(&["--source", "."])), ["home/notes.ts:5"]);

    let map = map("../src/notes.ts", SOURCE);
    let outside = package(UNREADABLE, "../../home/a.map", "").file("home/a.map", &map);
    let mut scans = vec![outside.scan(&["--source", "."])];
    scans.push(package(UNREADABLE, BESIDE, &map).scan(&["--source", "dist/index.js"]));
    #[cfg(unix)]
    {
        let linked = package(UNREADABLE, "a.map", "").file("home/a.map", &map);
        std::os::unix::fs::symlink(linked.root.join("home/a.map"), linked.root.join("project/dist/a.map"))
            .unwrap();
        scans.push(linked.scan(&["--source", "."]));
    }
    assert!(scans.iter().all(|scan| scan.code == 2 && places(scan).is_empty()));
}
