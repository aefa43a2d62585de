//! Tests which subscribers are notified of a change.

use serde_json::json;

use super::support::{ERAS, McpClient, Response, compare_fault, with_lab};
use crate::service::revision::WITH_TASKS;

const OF_ALICE: &str = "ticket://T-1001";
const SHARED: &str = "ticket://T-9000";

#[test]
fn subscription_crossover() {
    compare_fault("subscription-crossover", &ERAS, [SHARED, OF_ALICE], |_, [alice, bob]| {
        let (mut own, mut foreign) = (watch(&alice), watch(&bob));
        touch_both(&alice);
        assert_eq!(own.next().unwrap()["params"]["uri"], OF_ALICE);
        // Notifications keep their order, so if the shared one comes first, the other was never sent.
        foreign.next().unwrap()["params"]["uri"].take()
    });
}

#[test]
fn a_legacy_subscription_ends_on_request_and_its_stream_with_the_session() {
    with_lab(&[], None, |facts| {
        let alice = McpClient::new(facts, &facts.token, WITH_TASKS);
        let stream = watch(&alice);
        alice.ask("resources/unsubscribe", json!({"uri": OF_ALICE}));
        touch_both(&alice);
        alice.transmit(&alice.http("DELETE", ""));
        assert_eq!(Vec::from_iter(stream.map(|mut notice| notice["params"]["uri"].take())), [SHARED]);
    });
}

fn watch(user: &McpClient) -> Response {
    if !user.is_modern() {
        for uri in [OF_ALICE, SHARED] {
            user.ask("resources/subscribe", json!({"uri": uri}));
        }
        return user.transmit(&user.http("GET", ""));
    }
    let wanted = json!({"notifications": {"resourceSubscriptions": [OF_ALICE, SHARED]}});
    let mut stream = user.send("subscriptions/listen", wanted);
    assert_eq!(stream.next().unwrap()["method"], "notifications/subscriptions/acknowledged");
    stream
}

fn touch_both(user: &McpClient) {
    for id in ["T-1001", "T-9000"] {
        assert_eq!(user.call("touch_ticket", json!({"id": id}))["touched"], true);
    }
}
