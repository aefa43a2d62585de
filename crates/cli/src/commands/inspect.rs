//! `inspect` shows or saves one server's catalog: its tools, prompts, resources and instructions.

use std::path::PathBuf;

use anyhow::Result;
use mcpwarrant_clients::Host;
use mcpwarrant_model::report::{CommandResult, Entry, Inspection, Outcome, Report};
use mcpwarrant_model::{Catalog, Definition, GapKind, Member, Node, Part, Redactor, Setup, Span, Value};
use mcpwarrant_report::{inspection, text};

use crate::facts::{Facts, code, listing, single};
use crate::flags::reporting::TextOrJson;
use crate::flags::selection::{CodeFlags, ServerFlags};
use crate::judge::Judged;
use crate::output::{self, Colour, clean_in_full};
use crate::publish::{self, FailOn};
use crate::selection::Selection;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The format of the catalog; `scan` can read the JSON later
    #[arg(long, value_enum, default_value_t = TextOrJson::Text)]
    format: TextOrJson,

    /// Write the catalog to this file
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Show long descriptions in full
    #[arg(long, short)]
    verbose: bool,

    #[command(flatten)]
    code: CodeFlags,

    #[command(flatten)]
    selection: ServerFlags,
}

pub(crate) fn run(arguments: Arguments, host: &Host) -> Result<Outcome> {
    let mut selection = arguments.selection.into();
    arguments.code.add_to(&mut selection);
    let (found, report) = inspect(&selection, host)?;

    let path = arguments.output.as_deref();
    output::refuse_to_overwrite_input(path, &report)?;
    match (&found, arguments.format) {
        (Some(found), TextOrJson::Text) => {
            output::write(path, Colour::Used, |out| inspection::write(found, arguments.verbose, out))?
        }
        (Some(found), TextOrJson::Json) => {
            output::write(path, Colour::Unused, |out| writeln!(out, "{}", found.json))?
        }
        (None, _) => {}
    }
    let mut stderr = anstream::stderr();
    let _ = [text::sandboxes, text::skipped, text::failures]
        .into_iter()
        .try_for_each(|part| part(&report, &mut stderr));
    Ok(if found.is_some() { report.outcome } else { Outcome::Incomplete })
}

/// Lists the one selected server. The report that comes with its catalog has gaps, but no findings.
pub(crate) fn inspect(selection: &Selection, host: &Host) -> Result<(Option<Inspection>, Report)> {
    let facts = Facts::read(selection, host)?;
    // Code that is named alone becomes a server only when it is read.
    if !facts.setup.servers.is_empty() || selection.code.paths.is_empty() {
        single::at_most_one(&facts, "inspect")?;
    }
    let facts = code::add(listing::list_servers(&facts, true)?.add_to(facts))?;
    single::at_most_one(&facts, "inspect")?;
    let report = publish::report(&facts, &Judged::default(), FailOn::default(), |_| {
        CommandResult::Scan(<_>::default())
    });
    Ok((inspection(&facts.setup), report))
}

fn inspection(setup: &Setup) -> Option<Inspection> {
    let server = setup.servers.first()?;
    let catalog = server.listing.catalog.as_ref()?;
    let redactor = Redactor::new(&setup.secrets);
    let lines =
        |text: &str| text.trim().lines().map(|line| clean_in_full(line.trim_end(), &redactor)).collect();
    let mut profiles = mcpwarrant_rules::profiles(server, setup).into_iter();
    let mut entry = |definition: Definition<'_>| {
        let profile = definition.tool_name().and_then(|_| profiles.next());
        let uri = definition.node.first_of(&["uri", "uriTemplate"]).and_then(Node::as_str);
        Entry {
            profile: profile.map(|found| (found.class, found.traits, redactor.clean(&found.reason))),
            name: redactor.clean(uri.unwrap_or(definition.name())),
            arguments: arguments(definition.node).iter().map(|name| redactor.clean(name)).collect(),
            description: lines(definition.description()),
        }
    };
    let body = catalog.body();
    let identity = body.get(Part::Identity.key()).map(|info| {
        ["name", "version"].iter().filter_map(|key| info.get(key)?.as_text()).collect::<Vec<_>>().join(" ")
    });
    let listed_parts = Part::LISTS.into_iter().filter(|part| catalog.has(*part));
    Some(Inspection {
        name: redactor.clean(&server.name),
        identity: identity.map(|identity| redactor.clean(&identity)),
        protocol_version: body.str_at("protocolVersion").map(|revision| redactor.clean(revision)),
        instructions: lines(body.str_at(Part::Instructions.key()).unwrap_or_default()),
        lists: listed_parts.map(|part| (part, catalog.definitions(part).map(&mut entry).collect())).collect(),
        json: redactor.json(&saved(catalog, setup)),
    })
}

/// Returns the argument names of a tool or a prompt, with `?` after each optional one.
fn arguments(definition: &Node) -> Vec<String> {
    let marked = |name: &str, is_required: bool| format!("{name}{}", if is_required { "" } else { "?" });
    if let Some(schema) = definition.get("inputSchema") {
        let required: std::collections::HashSet<_> = schema.strings_at("required").collect();
        let properties = schema.get("properties").map_or(&[][..], Node::members).iter();
        return properties.map(|property| marked(&property.key, required.contains(&*property.key))).collect();
    }
    let listed = definition.get("arguments").map_or(&[][..], Node::items).iter();
    let is_required = |argument: &Node| argument.get("required").and_then(Node::as_bool) == Some(true);
    listed.filter_map(|argument| Some(marked(argument.str_at("name")?, is_required(argument)))).collect()
}

/// Adds what could not be listed to the catalog, so that a later scan of the file does not take it for complete.
fn saved(catalog: &Catalog, setup: &Setup) -> Node {
    let node = |value| Node::new(Span::default(), value);
    let member = |key: &str, value| Member { key: key.into(), key_span: Span::default(), value };
    let body = catalog.body();
    let mut members =
        if body.is_array() { vec![member("tools", body.clone())] } else { body.members().to_vec() };
    let failures = setup.gaps.iter().filter(|gap| gap.server.is_some() && gap.kind == GapKind::Failed);
    let is_from_code = setup.servers.iter().flat_map(|server| &server.code).any(|code| code.gives_catalog);
    let failures = failures.filter(|gap| is_from_code || !gap.is_about_code);
    let reasons: Box<[_]> = failures.map(|gap| node(Value::String(gap.reason.as_str().into()))).collect();
    if !reasons.is_empty() && body.get("incomplete").is_none() {
        members.push(member("incomplete", node(Value::Array(reasons))));
    }
    node(Value::Object(members.into()))
}
