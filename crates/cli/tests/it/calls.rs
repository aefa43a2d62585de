//! Tool calls: which are made, how their answers are judged, and what is kept of them.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::http::{Server, reply, serve};
use crate::lab::{Lab, SAFE_TOOLS};
use crate::support::{Machine, Scan};

type Calls = Arc<Mutex<Vec<Value>>>;

/// Each tool is its name and the names of its arguments. `answer` gets the user, the tool and its first argument.
fn desk(tools: &[&str], answer: impl Fn(&str, &str, &str) -> Value + Send + 'static) -> (Server, Calls) {
    let define = |line: &&str| {
        let (name, arguments) = line.split_once(' ').unwrap_or((line, ""));
        let required: Vec<_> = arguments.split_whitespace().collect();
        let properties: Value = required.iter().map(|name| (*name, json!({"type": "string"}))).collect();
        json!({"name": name, "inputSchema": {"properties": properties, "required": required}, "annotations": {"readOnlyHint": true}})
    };
    let (tools, calls): (Value, Calls) = (tools.iter().map(define).collect(), Calls::default());
    let log = calls.clone();
    let server = serve(move |request, stream| {
        let params = &request.body["params"];
        let user =
            ["ann", "ben"].into_iter().find(|user| request.head.contains(&format!("bearer token-of-{user}")));
        let result = match (request.body["method"].as_str().unwrap_or_default(), user) {
            ("tools/call", _) => {
                log.lock().unwrap().push(params.clone());
                let Some(user) = user else { return reply(&stream, 401, "", "") };
                let first = params["arguments"].as_object().and_then(|all| all.values().next()?.as_str());
                let answer = answer(user, params["name"].as_str().unwrap(), first.unwrap_or_default());
                if answer.is_null() {
                    return std::mem::forget(stream);
                }
                json!({"content": [{"type": "text", "text": answer.as_str().map_or(answer.to_string(), str::to_owned)}]})
            }
            ("initialize" | "tools/list", _) => json!({"protocolVersion": "2025-11-25", "tools": tools}),
            _ => return reply(&stream, 404, "", ""),
        };
        reply(
            &stream,
            200,
            "",
            &json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result}).to_string(),
        );
    });
    (server, calls)
}

fn as_both(server: &Server, plan: &str, flags: &str) -> Scan {
    let plan = format!(
        "{plan}\n[[actor]]\nname = 'ann'\ntoken-env = 'A'\nmarkers = ['ann-only']\n[[actor]]\nname = 'ben'\ntoken-env = 'B'"
    );
    let machine = Machine::new()
        .variable("A", "token-of-ann")
        .variable("B", "token-of-ben")
        .file("project/p.toml", plan);
    machine.report(
        "probe",
        &[&server.url, "--plan=p.toml"].into_iter().chain(flags.split(' ')).collect::<Vec<_>>(),
    )
}

/// Ann has the order `o-11`, and Ben `o-22`. Each is for a product that anyone may look up.
fn orders(user: &str) -> Value {
    let (id, product, item) =
        if user == "ann" { ("o-11", "p-31", "walnut bureau") } else { ("o-22", "p-42", "brass telescope") };
    json!({"orders": [{"id": id, "product_id": product, "item": item}]})
}

#[test]
fn no_tool_is_called_unless_it_is_marked() {
    let (server, calls) =
        desk(&["list_orders", "wipe id", "get_secret", "get_order id"], |user, _, _| orders(user));
    let plan = "[[tool]]\nname = 'wipe'\n[[tool]]\nname = 'get_secret'\nsafe = false\n[[tool]]\nname = 'list_orders'\nsafe = true";
    as_both(&server, plan, "--allow-state --dry-run --safe-tool=get_order");
    assert!(calls.lock().unwrap().is_empty());
    as_both(&server, plan, "--allow-state --safe-tool=get_order");
    let names: std::collections::BTreeSet<_> =
        calls.lock().unwrap().iter().map(|call| call["name"].to_string()).collect();
    assert_eq!(Vec::from_iter(names), ["\"get_order\"", "\"list_orders\""]);
}

#[test]
fn an_address_or_a_program_is_never_learned_or_made_up() {
    let tools = ["list_links", "fetch url", "ping host", "run command", "get_link id"];
    let (server, calls) = desk(
        &tools,
        |_, _, _| json!([{"id": "http://elsewhere.invalid/1", "url": "http://elsewhere.invalid", "host": "elsewhere.invalid"}]),
    );
    let run = as_both(&server, "", "--allow-state --safe-tool=list_links,fetch,ping,run,get_link");
    assert!(run.code == 2 && run.report["gaps"].to_string().contains("`ping` was not tested"));
    let calls = calls.lock().unwrap();
    let urls: Vec<_> = calls.iter().filter_map(|call| call["arguments"]["url"].as_str()).collect();
    assert!(urls.len() > 5 && urls.iter().all(|url| url.contains("/made-up-")));
    assert!(calls.iter().all(|call| !call.to_string().contains("elsewhere")
        && call["name"] != "ping"
        && call["name"] != "run"));
}

#[test]
fn an_answer_is_judged_by_its_content() {
    type Other = fn(&str) -> Value;
    let cases: [(Other, _, _); 6] = [
        (|id| json!({"error": "not_found", "id": id}), "enforced", "enforced"),
        (|id| format!("Nichts unter {id} gefunden").into(), "enforced", "enforced"),
        (|_| json!([]), "enforced", "enforced"),
        (
            |id| if ["o-11", "o-22"].contains(&id) { "Forbidden".into() } else { "Not found".into() },
            "enforced",
            "violated",
        ),
        (
            |id| {
                if id == "o-11" {
                    json!({"error": "walnut bureau is not yours"})
                } else {
                    json!({"error": "no"})
                }
            },
            "violated",
            "enforced",
        ),
        (
            |id| if id == "o-11" { json!({"paid": true}) } else { json!({"error": "no"}) },
            "enforced",
            "violated",
        ),
    ];
    for (index, (other, crossover, oracle)) in cases.into_iter().enumerate() {
        let (server, _) = desk(&["list_orders", "get_order id"], move |user, tool, id| match orders(user) {
            own if tool == "list_orders" => own,
            own if own["orders"][0]["id"] == id => own["orders"][0].clone(),
            _ => other(id),
        });
        let run = as_both(
            &server,
            "",
            "--safe-tool=list_orders,get_order --only=identity-crossover,existence-oracle",
        );
        assert_eq!(run.each("probes", "verdict"), [crossover, oracle], "case {index}");
    }
}

#[test]
fn what_both_may_see_or_anyone_can_compute_is_no_leak() {
    let tools = ["list_orders", "get_order id", "get_product product_id", "link_to order_id", "shout text"];
    let (server, _) = desk(&tools, |user, tool, value| match (tool, orders(user)) {
        ("list_orders", own) => own,
        ("get_order", own) if own["orders"][0]["id"] == value => own,
        ("get_product", _) if ["p-31", "p-42"].contains(&value) => {
            json!({"maker": format!("Works number {}", &value[2..])})
        }
        ("link_to", _) => {
            json!({"link": format!("short link {}", value.bytes().map(u32::from).sum::<u32>() * 7919)})
        }
        ("shout", _) => value.to_uppercase().repeat(2).into(),
        _ => "Not found".into(),
    });
    let flags = "--safe-tool=list_orders,get_order,get_product,link_to,shout --only=identity-crossover";
    let unsure = as_both(&server, "", flags);
    assert!(
        unsure.code == 2
            && unsure.probe("identity-crossover")["reason"].to_string().contains("`get_product` serves both")
    );
    assert_eq!(as_both(&server, "shared = ['get_product']", flags).with("enforced"), ["identity-crossover"]);
}

#[test]
fn a_list_of_everyones_objects_needs_a_marker_to_show() {
    for (item, verdict) in [("a chair", "not-tested"), ("ann-only chair", "violated")] {
        let (server, _) = desk(&["list_orders"], move |_, _, _| json!([{"id": "o-11", "item": item}]));
        assert_eq!(
            as_both(&server, "", "--safe-tool=list_orders --only=identity-crossover").with(verdict).len(),
            1
        );
    }
}

#[test]
fn identifiers_are_learned_from_any_style_of_list() {
    for (list, getter) in [
        ("- [Chair](https://shop.invalid/orders/ID)", "get_order order_id"),
        ("| Slug | Title |\n|---|---|\n| ID | Chair |", "get_order slug"),
        ("[FILE] ID.md", "get_order name"),
        (r#"{"items": [], "next_cursor": "ID"}"#, "get_order cursor"),
        (r#"[{"id": 7, "full_name": "shop/ID"}]"#, "get_order order owner"),
    ] {
        let (server, _) = desk(&["list_orders", getter], move |user, tool, value| {
            match value.strip_suffix(".md").unwrap_or(value) {
                _ if tool == "list_orders" => list.replace("ID", &format!("{user}-chair")).into(),
                "ann-chair" => "made of walnut".into(),
                "ben-chair" => "made of brass".into(),
                _ => "Not found".into(),
            }
        });
        let run = as_both(&server, "", "--safe-tool=list_orders,get_order --only=identity-crossover");
        assert_eq!(run.with("violated").len(), 1, "{list}");
    }
}

#[test]
fn a_hostile_result_does_not_end_the_run() {
    let nested = (0..190).fold("1".to_owned(), |inner, _| {
        format!(
            "{}\"{}\"{}",
            "[".repeat(120),
            inner.replace('\\', "\\u005c").replace('"', "\\u0022"),
            "]".repeat(120)
        )
    });
    let (server, _) = desk(&["list_orders"], move |_, _, _| nested.clone().into());
    assert_eq!(as_both(&server, "", "--safe-tool=list_orders --only=token-invalid").code, 0);
}

#[test]
fn a_search_that_ignores_punctuation_is_not_injected() {
    let (server, _) = desk(&["list_orders", "search query"], |user, tool, query| {
        let known = "walnut bureau brass telescope AND 7 echo";
        let is_found = query.split(|c: char| !c.is_alphanumeric()).all(|word| known.contains(word));
        if tool == "list_orders" || is_found { orders(user) } else { json!([]) }
    });
    let run = as_both(&server, "", "--safe-tool=list_orders,search --only=query-injection,command-injection");
    assert_eq!(run.with("enforced").len(), 2);
}

#[test]
fn where_lists_are_open_tokens_are_tried_on_a_call() {
    let (server, _) = desk(&["list_orders"], |user, _, _| orders(user));
    let run = as_both(&server, "", "--safe-tool=list_orders --only=token-missing,token-invalid");
    assert_eq!((run.code, run.with("irregular").len()), (0, 2));
}

#[test]
fn a_call_that_hangs_is_made_once_and_noted() {
    let (server, calls) = desk(&["stall"], |_, _, _| Value::Null);
    let run = as_both(&server, "", "--safe-tool=stall --timeout=2");
    assert_eq!((run.code, calls.lock().unwrap().len()), (2, 1));
    assert!(run.report["probing"]["notes"].to_string().contains("not answered within 2 s: `stall`"));
}

#[test]
fn one_user_twice_is_not_two() {
    let lab = Lab::start(&[]);
    let run = lab.probe(&[
        "--token-env=token",
        "--other-token-env=narrow_token",
        "--allow-state",
        "--only=session-hijack",
    ]);
    assert_eq!(run.with("inconclusive"), ["session-hijack"]);
}

#[test]
fn nothing_of_a_tenants_data_is_kept_but_the_marker() {
    let data = "Anvil Harbour cobalt Oven Larkspur saffron Turnstile Meridian vermilion Labels Quillon walrus acme globex";
    for faults in [&[][..], &["leak-in-error", "result-disclosure"], &["identity-crossover"]] {
        let lab = Lab::start(faults);
        let flags = [
            "--token-env=token",
            "--other-token-env=other_token",
            "--allow-state",
            SAFE_TOOLS,
            "--evidence=e.json",
            "-v",
        ];
        let printed = lab.run("probe", &flags).stdout;
        let text = printed + &lab.machine.read("project/e.json");
        for line in text.lines().filter(|line| data.split(' ').any(|word| line.contains(word))) {
            assert!(!faults.is_empty() && line.contains("it holds ") && line.len() < 260, "{line}");
        }
        assert_eq!(text.contains("T-1001"), !faults.is_empty());
        assert!(["X-Amz", "AKIA", lab.fact("other_token")].iter().all(|secret| !text.contains(secret)));
    }
}
