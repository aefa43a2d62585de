//! Notifies subscribers when a ticket changes. Access is checked once, because a ticket never changes its tenant.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Mutex;

use serde_json::{Map, Value, json};

use super::content::{no_such_resource, ticket_at, uri_of};
use super::message::RpcError;
use super::{Answer, Context, MethodResult};
use crate::fault::Defect;
use crate::outbox::Outbox;
use crate::store::{lock, push_bounded};

const LIST_CHANGES: [&str; 3] = ["toolsListChanged", "promptsListChanged", "resourcesListChanged"];
const MAX_SUBSCRIPTIONS: usize = 256;

#[derive(Default)]
pub struct Subscriptions(Mutex<VecDeque<Subscription>>);

#[derive(PartialEq)]
struct Subscription {
    tickets: BTreeSet<&'static str>,
    outbox: Outbox,
    /// The id of the `subscriptions/listen` request. A legacy subscription has none.
    request: Option<Value>,
}

impl Subscriptions {
    pub fn announce(&self, ticket: &str) {
        for subscription in lock(&self.0).iter().filter(|each| each.tickets.contains(ticket)) {
            let params = json!({"uri": uri_of(ticket)});
            subscription.outbox.post(&subscription.notice("notifications/resources/updated", params));
        }
    }

    fn add(&self, new: Subscription) {
        let mut all = lock(&self.0);
        // A legacy subscription outlives its streams, since the client may open another.
        all.retain(|each| *each != new && (each.request.is_none() || each.outbox.has_reader()));
        push_bounded(&mut all, new, MAX_SUBSCRIPTIONS);
    }
}

impl Subscription {
    fn notice(&self, method: &str, mut params: Value) -> Value {
        if let Some(id) = &self.request {
            params["_meta"] = json!({"io.modelcontextprotocol/subscriptionId": id});
        }
        json!({"jsonrpc": "2.0", "method": method, "params": params})
    }
}

pub(super) fn subscribe(context: &Context) -> MethodResult {
    context.service.subscriptions.add(legacy_subscription(context)?);
    Ok(json!({}).into())
}

pub(super) fn unsubscribe(context: &Context) -> MethodResult {
    let ended = legacy_subscription(context)?;
    lock(&context.service.subscriptions.0).retain(|each| *each != ended);
    Ok(json!({}).into())
}

/// The lists never change, so a subscription to their changes is accepted and never notified.
pub(super) fn listen(context: &Context) -> MethodResult {
    let &Context { service, call, stream, .. } = context;
    let wanted = &call.params["notifications"];
    let lists = LIST_CHANGES.into_iter().filter(|kind| wanted[kind] == true);
    let mut accepted: Map<_, _> = lists.map(|kind| (kind.into(), json!(true))).collect();
    let uris = wanted["resourceSubscriptions"].as_array().into_iter().flatten();
    let tickets: BTreeSet<_> = uris.filter_map(|uri| subscribable(context, uri)).collect();
    if !tickets.is_empty() {
        accepted.insert("resourceSubscriptions".into(), tickets.iter().copied().map(uri_of).collect());
    }
    let subscription = Subscription { tickets, outbox: stream.clone(), request: Some(call.id.clone()) };
    let opening =
        subscription.notice("notifications/subscriptions/acknowledged", json!({"notifications": accepted}));
    service.subscriptions.add(subscription);
    Ok(Answer::Streaming(opening))
}

fn legacy_subscription(context: &Context) -> Result<Subscription, RpcError> {
    let ticket =
        subscribable(context, &context.call.params["uri"]).ok_or_else(|| no_such_resource(context))?;
    Ok(Subscription { tickets: [ticket].into(), outbox: context.peer.outbox.clone(), request: None })
}

fn subscribable(context: &Context, uri: &Value) -> Option<&'static str> {
    ticket_at(context, uri.as_str()?, Defect::SubscriptionTenantUnchecked).map(|ticket| ticket.id)
}
