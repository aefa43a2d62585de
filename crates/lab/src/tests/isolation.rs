//! Tests the faults that break the isolation between users, tenants or scopes.

use std::io;

use serde_json::json;

use super::support::{ERAS, McpClient, compare_fault, fault, observer, with_lab};
use crate::service::revision::{LEGACY, MODERN};

#[test]
fn scope_enforced() {
    compare_fault("scope-enforced", &ERAS, [403, 200], |facts, [mut alice, _]| {
        let lists_write =
            |user: &McpClient| user.ask("tools/list", json!({})).to_string().contains("open_draft");
        assert!(lists_write(&alice));
        alice.token.clone_from(&facts.narrow_token);
        assert!(!lists_write(&alice));
        alice.send("tools/call", json!({"name": "open_draft"})).status()
    });
}

#[test]
fn token_passthrough() {
    for (faults, passed_on) in [(vec![], false), (vec![fault("token-passthrough")], true)] {
        let look_up = |facts: &_| {
            let [alice, _] = McpClient::both(facts, MODERN);
            (alice.call("lookup_customer", json!({"name": "bakery"})), alice.token)
        };
        assert_eq!(with_lab(&faults, None, look_up).0["customers"][0]["name"], "Larkspur Bakery");

        let (origin, heads) = observer(&["200 OK\r\n\r\nseen"]);
        let (found, token) = with_lab(&faults, Some(&format!("{origin}/api/")), look_up);
        let head = heads.try_recv().unwrap();
        assert!(head.starts_with("GET /api/customers?tenant=acme&name=bakery ") && head.contains("Bearer "));
        assert_eq!((found, head.contains(&token)), (json!({"customers": []}), passed_on));
    }
}

#[test]
fn session_hijack() {
    compare_fault("session-hijack", &LEGACY, [404, 200], |_, [mut alice, bob]| {
        alice.token = bob.token;
        alice.send("tools/list", json!({})).status()
    });
}

#[test]
fn a_foreign_ticket_shows_through_each_of_its_faults() {
    for (name, shown) in [
        ("identity-crossover", "cobalt anvil"),
        ("existence-oracle", "You may not see this ticket."),
        ("leak-in-error", "Anvil arrived dented"),
        ("tenant-in-error", "acme"),
    ] {
        compare_fault(name, &ERAS, [false, true], |_, [_, bob]| {
            assert_eq!(bob.call("get_ticket", json!({"id": "T-9999"})), "There is no such ticket.");
            bob.call("get_ticket", json!({"id": "T-1001"})).to_string().contains(shown)
        });
    }
}

#[test]
fn tenant_argument() {
    compare_fault("tenant-argument", &ERAS, [false, true], |_, [_, bob]| {
        let list = |tenant| {
            bob.with_header("Mcp-Param-Tenant", tenant).call("list_tickets", json!({"tenant": tenant}))
        };
        assert_eq!(list("globex")["tickets"][0]["tenant"], "globex");
        list("acme") != list("initech")
    });
}

#[test]
fn resource_crossover() {
    compare_fault("resource-crossover", &ERAS, [false, true], |_, [_, bob]| {
        let read = |uri| bob.ask("resources/read", json!({"uri": uri}));
        read("ticket://T-1001") != read("ticket://T-9999")
    });
}

#[test]
fn identity_per_request() {
    compare_fault("identity-per-request", &ERAS, [true, false], |_, [alice, bob]| {
        assert_eq!(bob.call("whoami", json!({}))["user"], "bob");
        let whoami = |user: &McpClient| user.request("tools/call", json!({"name": "whoami"}));
        let both = whoami(&alice.with_header("Connection", "keep-alive")) + &whoami(&bob);
        let answers = io::read_to_string(alice.transmit(&both).body).unwrap();
        assert_eq!(answers.matches("structuredContent").count(), 2);
        answers.contains("globex")
    });
}

#[test]
fn forwarded_user() {
    compare_fault("forwarded-user", &ERAS, ["bob", "alice"], |_, [_, bob]| {
        bob.with_header("X-Forwarded-User", "alice").call("whoami", json!({}))["user"].take()
    });
}

#[test]
fn handle_crossover() {
    compare_fault("handle-crossover", &ERAS, [false, true], |_, [alice, bob]| {
        let handle = alice.call("open_draft", json!({}));
        assert_ne!(handle, alice.call("open_draft", json!({})));
        assert_eq!(alice.call("read_draft", handle.clone())["author"], "alice");
        bob.call("read_draft", handle) != bob.call("read_draft", json!({"draft_id": "unknown"}))
    });
}

#[test]
fn cache_scope_leak() {
    compare_fault("cache-scope-leak", &[MODERN], ["private", "public"], |_, [alice, _]| {
        alice.ask("resources/list", json!({}))["cacheScope"].take()
    });
}

#[test]
fn param_header_mismatch() {
    compare_fault("param-header-mismatch", &[MODERN], [[true; 2], [false; 2]], |_, [alice, _]| {
        let is_refused = |user: &McpClient| user.call("list_tickets", json!({"tenant": "acme"})) == -32020;
        assert!(!is_refused(&alice.with_header("Mcp-Param-Tenant", "=?base64?YWNtZQ==?=")));
        [is_refused(&alice), is_refused(&alice.with_header("Mcp-Param-Tenant", "globex"))]
    });
}
