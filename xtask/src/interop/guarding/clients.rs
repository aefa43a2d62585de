//! The official clients see the same through the guard as without it, but for what the policy says.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{PERMISSIVE, Stage, Way, everything, node, word};
use crate::peers::{self, CURRENT};

/// An era, and the revision that a client must arrive at.
type Era = (&'static str, &'static str);
const LEGACY: Era = ("legacy", "2025-11-25");
const MODERN: Era = ("modern", "2026-07-28");

/// A tool, its arguments, how to call it, and what must show in the outcome. A text after `!` must not.
type Step = (&'static str, &'static str, &'static str, &'static [&'static str]);

const ON_EVERYTHING: &[Step] = &[
    ("echo", r#"{"message": "Zürich"}"#, "", &["Echo: Zürich"]),
    ("get-tiny-image", "{}", "", &["image/png"]),
    ("get-structured-content", r#"{"location": "Chicago"}"#, "", &["structuredContent"]),
    ("trigger-long-running-operation", r#"{"duration": 0.3, "steps": 3}"#, "", &["progress 1", "progress 2"]),
    ("trigger-elicitation-request", "{}", "", &["Ada"]),
    ("trigger-sampling-request", r#"{"prompt": "Name a city."}"#, "", &["Lisbon"]),
    ("simulate-research-query", r#"{"topic": "tides"}"#, "task", &["tides", "completed"]),
];
const ON_DESK: &[Step] = &[("count_tickets", "{}", "", &[r#""content":[]"#])];
const ON_NOTES: &[Step] = &[
    ("count_words", r#"{"text": "one two three"}"#, "", &[r#""result":3"#]),
    ("count_words", "{}", "", &[r#""isError":true"#]),
];
const ON_FIXTURE: &[Step] = &[
    ("test_multiple_content_types", "{}", "", &["image/png", "test://mixed"]),
    ("test_region", r#"{"region": "Zürich"}"#, "", &["In Zürich."]),
    ("test_tool_with_progress", "{}", "", &["progress 0", "progress 50"]),
    ("test_reconnection", "{}", "", &["Resumed."]),
    ("wait", r#"{"label": "LABEL"}"#, "cancel", &["given up"]),
    ("how_it_ended", r#"{"label": "LABEL"}"#, "", &["It was cancelled."]),
    ("test_elicitation", "{}", "decline", &["Fill this in.", "decline"]),
    ("test_input_required_result_multi_round", "{}", "", &["step2", "Ada"]),
    ("test_sampling", "{}", "", &["Lisbon"]),
];

const STRICT: &str =
    "ask = ['test_simple_text', 'test_input_required_result_multi_round']\ntrifecta = 'allow'";
const UNDER_STRICT: &[Step] = &[
    ("test_simple_text", "{}", "", &["mcpwarrant asks", "Plain words."]),
    ("test_simple_text", "{}", "decline", &["mcpwarrant asks", "did not approve", "!Plain words."]),
    ("test_input_required_result_multi_round", "{}", "", &["mcpwarrant asks", "step2", "Ada"]),
    ("test_sampling", "{}", "", &["mcpwarrant, guarding", "sampling", "!Lisbon", r#"!"sampling""#]),
];

struct Server {
    name: String,
    way: Way,
    eras: &'static [Era],
    steps: &'static [Step],
}

struct Visit {
    name: String,
    way: Way,
    era: Era,
    steps: Vec<Step>,
    /// The index of the visit that it must equal.
    direct: Option<usize>,
}

fn servers(stage: &mut Stage) -> Result<Vec<Server>> {
    let mut all = Vec::new();
    let mut add = |name, way, eras, steps| all.push(Server { name, way, eras, steps });
    for (transport, way) in [
        ("stdio", Way::Command(everything("stdio"))),
        ("HTTP", Way::Url(stage.serve(&everything("streamableHttp"), "mcp")?)),
        ("SSE", Way::Url(stage.serve(&everything("sse"), "sse")?)),
    ] {
        add(format!("server-everything on {transport}"), way, &[LEGACY], ON_EVERYTHING);
    }
    let notes = vec![word(CURRENT.program("python")), word(peers::folder().join("server_current.py"))];
    for (name, command, eras, steps) in [
        ("server-current.js", node("server-current.js"), &[MODERN][..], ON_DESK),
        ("server_current.py", notes, &[LEGACY, MODERN], ON_NOTES),
        ("fixture.js", node("fixture.js"), &[LEGACY, MODERN], ON_FIXTURE),
    ] {
        add(format!("{name} on HTTP"), Way::Url(stage.serve(&command, "mcp")?), eras, steps);
        add(format!("{name} on stdio"), Way::Command(command), eras, steps);
    }
    Ok(all)
}

fn visits(stage: &mut Stage, servers: &[Server], has_tasks: bool) -> Result<Vec<Visit>> {
    let mut all = Vec::new();
    for (server, &era) in servers.iter().flat_map(|server| server.eras.iter().map(move |era| (server, era))) {
        let steps = Vec::from_iter(server.steps.iter().copied().filter(|step| has_tasks || step.2 != "task"));
        let visit = |route: &str, way, steps: &[Step], direct| {
            let name = format!("{}, {}, {route}", server.name, era.0);
            Visit { name, way, era, steps: steps.to_vec(), direct }
        };
        let direct = Some(all.len());
        all.push(visit("directly", server.way.clone(), &steps, None));
        for (route, listens) in [("guard on stdio", false), ("guard on HTTP", true)] {
            all.push(visit(route, stage.guard(&server.way, PERMISSIVE, listens)?, &steps, direct));
            if server.steps == ON_FIXTURE {
                all.push(visit(route, stage.guard(&server.way, STRICT, listens)?, UNDER_STRICT, None));
            }
        }
    }
    Ok(all)
}

impl Visit {
    fn plan(&self, label: u16) -> Result<Value> {
        let steps = self.steps.iter().map(|(tool, arguments, how, _)| {
            let arguments: Value = serde_json::from_str(&arguments.replace("LABEL", &label.to_string()))?;
            Ok(json!({"tool": tool, "arguments": arguments, "how": how}))
        });
        let mut plan = json!({"era": self.era.0, "steps": steps.collect::<Result<Vec<_>>>()?});
        match &self.way {
            Way::Command(command) => plan["command"] = json!(command),
            Way::Url(url) => plan["url"] = json!(url),
        }
        Ok(plan)
    }

    fn faults(&self, seen: &Value, all: &[Value]) -> Vec<String> {
        if seen["version"] != self.era.1 || seen["tools"][0].is_null() {
            return vec![format!("no tools in {}: {:.600}", self.era.1, seen.to_string())];
        }
        let mut faults = Vec::new();
        for (at, (tool, .., wanted)) in self.steps.iter().enumerate() {
            let outcome = seen["steps"][at].to_string();
            let holds = |text: &&str| {
                text.strip_prefix('!').map_or(outcome.contains(text), |text| !outcome.contains(text))
            };
            if !wanted.iter().all(holds) {
                faults.push(format!("{tool} should show {wanted:?}: {outcome:.600}"));
            }
        }
        faults.extend(self.direct.and_then(|direct| difference("", &all[direct], seen)));
        faults
    }
}

/// The first place where they differ.
fn difference(path: &str, direct: &Value, guarded: &Value) -> Option<String> {
    let inside = match direct {
        _ if direct == guarded => return None,
        Value::Object(members) => {
            members.iter().find_map(|(key, value)| difference(&format!("{path}/{key}"), value, &guarded[key]))
        }
        Value::Array(items) => {
            (0..items.len()).find_map(|at| difference(&format!("{path}/{at}"), &items[at], &guarded[at]))
        }
        _ => None,
    };
    inside.or_else(|| {
        Some(format!("{path} is {:.400} and not {:.400}", guarded.to_string(), direct.to_string()))
    })
}

pub(super) fn compare(stage: &mut Stage) -> Result<()> {
    let (servers, mut faults) = (servers(stage)?, Vec::new());
    let python = vec![word(CURRENT.program("python")), word(peers::folder().join("visit.py"))];
    // The Python client has no tasks.
    for (client, script, has_tasks) in [("TypeScript", node("visit.js"), true), ("Python", python, false)] {
        let (kept, file) = (stage.running.len(), stage.home.join("plan.json"));
        let visits = visits(stage, &servers, has_tasks)?;
        let plan = visits.iter().map(|visit| visit.plan(stage.number())).collect::<Result<Value>>()?;
        fs::write(&file, plan.to_string())?;
        let output = stage.command(&script).arg(file).output()?;
        stage.running.truncate(kept);
        ensure!(output.status.success(), "{client}: {}", String::from_utf8_lossy(&output.stderr));
        let (seen, known): (Vec<Value>, _) = (serde_json::from_slice(&output.stdout)?, faults.len());
        ensure!(seen.len() == visits.len(), "{client} made {} of {} visits", seen.len(), visits.len());
        for (visit, own) in visits.iter().zip(&seen) {
            faults.extend(
                visit.faults(own, &seen).iter().map(|fault| format!("{client}, {}: {fault}", visit.name)),
            );
        }
        if faults.len() == known {
            let same = visits.iter().filter(|visit| visit.direct.is_some()).count();
            let strict = visits.iter().filter(|visit| visit.steps == UNDER_STRICT).count();
            println!(
                "ok  {client} client: {same} guarded sessions equal direct ones, and {strict} ask and refuse"
            );
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}
