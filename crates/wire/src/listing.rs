//! Collects a server's lists, page by page, into the saved-catalog format.

use std::collections::{BTreeMap, HashSet};

use mcpwarrant_document::limits;
use mcpwarrant_model::{Cause, Gap, Part, Transport};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use crate::message::METHOD_NOT_FOUND;
use crate::paging::{Next, Pager};
use crate::session::Session;
use crate::{Address, Era, Options, Result};

/// Each list, with its method and the capability that announces it.
const LISTS: [(Part, &str, &str); 4] = [
    (Part::Tool, "tools/list", "tools"),
    (Part::Prompt, "prompts/list", "prompts"),
    (Part::Resource, "resources/list", "resources"),
    (Part::Template, "resources/templates/list", "resources"),
];

/// All lists together get this many timeouts, so that slow pages cannot hold a run for hours.
const TOTAL_TIMEOUTS: u32 = 10;

/// How often a server that says that its lists have changed is listed again.
const MAX_RELISTINGS: usize = 2;

pub struct Listing {
    /// The catalog as JSON. If a list failed, it holds what arrived before the failure.
    pub json: String,
    /// The catalogs from before the server announced a change. A client may still be using one of them.
    pub earlier: Vec<String>,
    /// Whether it holds no definition and no instructions.
    pub is_empty: bool,
    pub transport: Transport,
    pub era: Era,
    pub gaps: Vec<Gap>,
}

type Items = Vec<Box<RawValue>>;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Lists {
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<Items>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompts: Option<Items>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resources: Option<Items>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_templates: Option<Items>,
    #[serde(skip_serializing)]
    next_cursor: Option<Value>,
}

impl Lists {
    fn of(&mut self, part: Part) -> &mut Option<Items> {
        match part {
            Part::Prompt => &mut self.prompts,
            Part::Resource => &mut self.resources,
            Part::Template => &mut self.resource_templates,
            _ => &mut self.tools,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Saved<'a> {
    server_info: Option<&'a RawValue>,
    protocol_version: &'a str,
    capabilities: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<&'a RawValue>,
    #[serde(flatten)]
    lists: &'a Lists,
}

/// Starts or contacts a server and lists all that it offers. No tool is called.
pub async fn list(address: &Address, options: Options) -> Result<Listing> {
    let mut session = Session::open(address, options).await?;
    let deadline = Instant::now() + options.timeout * TOTAL_TIMEOUTS;
    let (mut lists, mut gaps) = all_lists(&mut session, deadline, options).await;
    let mut earlier = Vec::new();
    // Some servers add tools only after they have asked for the roots, or a moment after the greeting.
    for _ in 0..MAX_RELISTINGS {
        if gaps.is_empty() && std::mem::take(&mut session.peer.may_have_changed) {
            earlier.push(saved(&session, &lists)?);
            (lists, gaps) = all_lists(&mut session, deadline, options).await;
        }
    }
    session.peer.transport.close().await;

    let json = saved(&session, &lists)?;
    if session.peer.may_have_changed && earlier.last().is_some_and(|last| *last != json) && gaps.is_empty() {
        gaps.push(Gap::skipped(
            Cause::ListFailed,
            "its lists keep changing, so it may offer more than was seen",
        ));
    }
    earlier.retain(|old| *old != json);
    let has_items =
        Part::LISTS.into_iter().any(|part| lists.of(part).as_ref().is_some_and(|items| !items.is_empty()));
    let is_empty = !has_items && session.greeting.instructions.is_none();
    let (transport, era) = (session.peer.transport.kind(), session.era());
    Ok(Listing { json, earlier, is_empty, transport, era, gaps })
}

/// Writes the server's greeting and its lists in the format of a saved catalog.
fn saved(session: &Session, lists: &Lists) -> Result<String> {
    let greeting = &session.greeting;
    let saved = Saved {
        server_info: greeting.server_info.as_deref(),
        protocol_version: session.revision,
        capabilities: greeting.capabilities.as_deref(),
        instructions: greeting.instructions.as_deref(),
        lists,
    };
    serde_json::to_string(&saved).map_err(|error| Gap::failed(Cause::ProtocolError, error.to_string()))
}

async fn all_lists(session: &mut Session, deadline: Instant, options: Options) -> (Lists, Vec<Gap>) {
    let declared = declared_capabilities(session);
    let (mut lists, mut gaps) = (Lists::default(), Vec::new());
    for (part, method, capability) in LISTS {
        let is_declared = declared.contains(capability);
        // Clients ask for tools whatever a server declares.
        if !is_declared && part != Part::Tool {
            continue;
        }
        // Most servers with resources have no templates, and say so with an error.
        let may_be_absent = !is_declared || part == Part::Template;
        let pages = pages(session, part, method, may_be_absent, lists.of(part));
        let outcome = timeout_at(deadline, pages).await.unwrap_or_else(|_| {
            let seconds = (options.timeout * TOTAL_TIMEOUTS).as_secs_f64();
            Err(Gap::failed(Cause::TimedOut, format!("`{method}` was still sending pages after {seconds} s")))
        });
        if let Err(gap) = outcome {
            let is_alive = gap.cause == Cause::ListFailed;
            gaps.push(gap);
            if !is_alive {
                break;
            }
        }
    }
    (lists, gaps)
}

fn declared_capabilities(session: &Session) -> HashSet<String> {
    let text = session.greeting.capabilities.as_deref().map_or("", RawValue::get);
    let capabilities: BTreeMap<String, Option<&RawValue>> = serde_json::from_str(text).unwrap_or_default();
    capabilities.into_iter().filter(|(_, value)| value.is_some()).map(|(name, _)| name).collect()
}

/// Reads every page of one list into `items`. After a failure, `items` keeps the pages that came before it.
async fn pages(
    session: &mut Session,
    part: Part,
    method: &str,
    may_be_absent: bool,
    items: &mut Option<Items>,
) -> Result<()> {
    let failed = |what: String| Gap::failed(Cause::ListFailed, format!("`{method}` {what}"));
    let over =
        |what: String| Gap::failed(Cause::OverLimit, format!("`{method}` has more than the limit of {what}"));
    let (mut pager, mut params) = (Pager::default(), json!({}));
    loop {
        let result = match session.request(method, params).await? {
            Ok(result) => result,
            Err(refusal) if may_be_absent && items.is_none() && refusal.code() == Some(METHOD_NOT_FOUND) => {
                *items = Some(Vec::new());
                return Ok(());
            }
            Err(refusal) => return Err(failed(format!("failed with {refusal}"))),
        };
        let mut page: Lists = serde_json::from_str(result.get()).unwrap_or_default();
        let found = page
            .of(part)
            .take()
            .ok_or_else(|| failed(format!("did not return one `{}` array", part.key())))?;
        let items = items.get_or_insert_default();
        items.extend(found);
        match pager.advance(page.next_cursor, items.len()) {
            Next::Page(cursor) => params = json!({"cursor": cursor}),
            Next::Done => return Ok(()),
            Next::TooManyItems => {
                items.truncate(limits::ITEMS);
                return Err(over(format!("{} {}s", limits::ITEMS, part.noun())));
            }
            Next::RepeatedCursor => {
                return Err(failed("repeats a cursor, so its pages never end".to_owned()));
            }
            Next::TooManyPages => return Err(over(format!("{} pages", limits::PAGES))),
        }
    }
}
