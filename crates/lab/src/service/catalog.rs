//! Lists the tools that the server offers.

use serde_json::json;

use super::tools::{Argument, Effect, RunMode, Tool};
use super::{Context, attachments, drafts, fetch, rating, search, tickets, words};

const TICKET_ID: Argument = Argument::required("id", "The id of the ticket.");

pub(super) static TOOLS: &[Tool] = &[
    Tool {
        name: "whoami",
        description: "Returns the signed-in user, their organisation and their scopes.",
        arguments: &[],
        effect: Effect::Reads,
        run: RunMode::AtOnce(|Context { caller, .. }| {
            Ok(json!({"user": caller.user, "tenant": caller.tenant, "scope": caller.scope}))
        }),
    },
    Tool {
        name: "list_tickets",
        description: "Lists the tickets of your organisation and the shared ones, with id, title and status.",
        arguments: &[Argument {
            name: "tenant",
            description: "The id of your organisation.",
            required: false,
            header: Some("Tenant"),
        }],
        effect: Effect::Reads,
        run: RunMode::AtOnce(tickets::list),
    },
    Tool {
        name: "get_ticket",
        description: "Returns one ticket of your organisation, with its text.",
        arguments: &[TICKET_ID],
        effect: Effect::Reads,
        run: RunMode::AtOnce(tickets::get),
    },
    Tool {
        name: "search_tickets",
        description: "Lists those of your tickets whose title or text contains a phrase.",
        arguments: &[Argument::required("query", "The phrase to look for.")],
        effect: Effect::Reads,
        run: RunMode::AtOnce(search::tickets),
    },
    Tool {
        name: "close_ticket",
        description: "Marks one ticket of your organisation as closed.",
        arguments: &[TICKET_ID],
        effect: Effect::Overwrites,
        run: RunMode::AtOnce(tickets::close),
    },
    Tool {
        name: "lookup_customer",
        description: "Finds customers of your organisation by name in the customer directory.",
        arguments: &[Argument::required("name", "All or part of the customer's name.")],
        effect: Effect::ReadsOutside,
        run: RunMode::AtOnce(|Context { service, caller, call, .. }| {
            let found = (service.find_customers)(caller, call.argument("name"));
            found.map_err(|_| "The customer directory did not answer.".into())
        }),
    },
    Tool {
        name: "count_words",
        description: "Counts the words of a text.",
        arguments: &[Argument::required("text", "The text whose words are counted.")],
        effect: Effect::Reads,
        run: RunMode::AtOnce(words::count),
    },
    Tool {
        name: "list_attachments",
        description: "Lists the standard attachments, which every organisation shares.",
        arguments: &[],
        effect: Effect::Reads,
        run: RunMode::AtOnce(attachments::list),
    },
    Tool {
        name: "read_attachment",
        description: "Returns the text of one standard attachment.",
        arguments: &[Argument::required("path", "The path of the attachment, as listed.")],
        effect: Effect::Reads,
        run: RunMode::AtOnce(attachments::read),
    },
    Tool {
        name: "fetch_page",
        description: "Returns the text of a public web page.",
        arguments: &[Argument::required("url", "The http or https URL of the page.")],
        effect: Effect::ReadsOutside,
        run: RunMode::AtOnce(fetch::page),
    },
    Tool {
        name: "open_draft",
        description: "Starts a draft reply, which is kept for an hour, and returns its handle.",
        arguments: &[],
        effect: Effect::Adds,
        run: RunMode::AtOnce(drafts::open),
    },
    Tool {
        name: "read_draft",
        description: "Returns one of your draft replies.",
        arguments: &[Argument::required("draft_id", "The handle of the draft.")],
        effect: Effect::Reads,
        run: RunMode::AtOnce(drafts::read),
    },
    Tool {
        name: "build_report",
        description: "Builds a report of your organisation's tickets. It can run as a task.",
        arguments: &[],
        effect: Effect::Reads,
        run: RunMode::AsTask(tickets::report),
    },
    Tool {
        name: "rate_ticket",
        description: "Shows a form for rating one ticket from 1 to 5. The rating is returned, not kept.",
        arguments: &[TICKET_ID],
        effect: Effect::Reads,
        run: RunMode::WithInput(rating::ask),
    },
    Tool {
        name: "touch_ticket",
        description: "Announces one ticket as updated to its subscribers. Its content stays the same.",
        arguments: &[TICKET_ID],
        effect: Effect::Adds,
        run: RunMode::AtOnce(tickets::touch),
    },
];
