//! Finds the functions that lead to the SDK, from the calls in the code and without interpreting it.

use super::Flow;
use crate::has_word;
use crate::library::Offer;
use crate::project::{Node, Scope, Site, Unit};
use foldhash::{HashMap, HashSet};
use mcpwarrant_syntax::{Expr, Language};

/// Callers are looked for this many levels up, until one level has too many.
const MAX_LEVELS: usize = 6;
const MAX_CALLERS: usize = 600;
const COMMON_NAMES: &str = "run apply list default create get save load read write edit delete check";

impl<'a> Flow<'a> {
    /// Returns the functions that lead to the SDK, level by level. Those of the first level come with their call of it.
    pub(super) fn find_leading(&mut self) -> Vec<Vec<(&'a Scope<'a>, Option<Site<'a>>)>> {
        let project = self.project;
        let scope_of = |node: Node<'a>| Some(&project.unit(node.at).scopes[node.scope?]);
        let is_of_sdk = |node: &Node<'a>| calls_sdk(project.unit(node.at), node.at);
        let reads_request = |node: &Node<'a>| {
            let name = node.at.expr.callee().last_name();
            has_word("authInfo get_access_token get_http_headers", name)
                || (has_word("headers Header", name) && has_word("req request r", node.at.expr.owner_name()))
        };
        let mut levels = vec![Vec::from_iter(
            project.own_nodes().filter(is_of_sdk).filter_map(|node| Some((scope_of(node)?, Some(node.at)))),
        )];
        // A handler that serves all tools needs whatever has made its object, and has filled the registry.
        let dispatchers = Vec::from_iter(
            project
                .own_units()
                .flat_map(|unit| {
                    unit.scopes
                        .iter()
                        .filter(|scope| unit.library.mark(&scope.function.name) == Some(Offer::AnyTool))
                })
                .chain(
                    project
                        .own_nodes()
                        .filter(|node| node.at.expr.text() == Some("tools/call") && node.is_conditional)
                        .filter_map(scope_of),
                ),
        );
        let is_maker = |scope: &&Scope<'a>| {
            has_word("constructor new", scope.name)
                && dispatchers.iter().take(20).any(|own| {
                    own.class().zip(scope.class()).is_some_and(|(one, other)| one.name == other.name)
                })
        };
        levels[0].extend(
            project.own_units().flat_map(|unit| &unit.scopes).filter(is_maker).map(|scope| (scope, None)),
        );
        levels[0].extend(
            project
                .own_nodes()
                .filter(|node| adds_to_registry(node.at.expr))
                .filter_map(|node| Some((scope_of(node)?, None))),
        );
        for unit in project.own_units() {
            let is_registered = |scope: &&Scope<'a>| {
                scope
                    .function
                    .decorators
                    .iter()
                    .any(|bare| bare.owner().is_some() && unit.library.may_serve(bare.last_name()))
            };
            levels[0].extend(
                unit.scopes
                    .iter()
                    .filter(is_registered)
                    .filter_map(|scope| Some((&unit.scopes[scope.parent?], None))),
            );
        }
        for level in 0..MAX_LEVELS {
            let (mut names, mut outer) = (HashMap::<&str, Vec<&Scope<'a>>>::default(), Vec::new());
            for (scope, _) in &levels[level] {
                self.start.leading.insert(scope.at.key(), None);
                let is_named = !scope.function.name.is_empty()
                    || scope
                        .parent
                        .is_none_or(|parent| project.unit(scope.at).scopes[parent].name != scope.name);
                let name = scope
                    .class()
                    .filter(|_| has_word("constructor new", scope.name))
                    .map_or(scope.name, |class| &class.name);
                names.entry(if is_named { name } else { "" }).or_default().push(scope);
                outer.extend(scope.parent.map(|parent| &project.unit(scope.at).scopes[parent]));
            }
            // Every tool may have a function of one of these names, and a caller of one is no caller of the others.
            names.retain(|name, _| !name.is_empty() && !has_word("handler execute handle call", name));
            // Far from the SDK, a method with such a name is more likely another one.
            names.retain(|name, scopes| {
                level == 0
                    || !has_word(COMMON_NAMES, name)
                    || scopes.iter().any(|scope| scope.class.is_none())
            });
            self.start.leading_names.extend(names.keys());
            // A short name such as `run` or `register` only counts in a file that can mean this function.
            let mut is_meant = HashMap::default();
            let mut may_call = |at: Site<'a>, name: &'a str, callees: &[&Scope<'a>]| {
                *is_meant.entry((at.file, name)).or_insert_with(|| {
                    name.len() > 10 || callees.iter().take(20).any(|callee| project.may_use(at.file, callee))
                })
            };
            let calls = Vec::from_iter(project.own_nodes().filter(|node| {
                let name = node.at.expr.call().map_or("", |(callee, _)| {
                    if callee.last_name() == "new" { callee.owner_name() } else { callee.last_name() }
                });
                names.get(name).is_some_and(|callees| {
                    let is_same_language = |callee: &&Scope<'a>| {
                        std::ptr::eq(project.unit(callee.at).library, project.unit(node.at).library)
                    };
                    callees.iter().take(20).any(is_same_language)
                        && may_call(node.at, name, callees)
                        && !project.is_of_library(node.at.to(node.at.expr.callee()))
                })
            }));
            let mut seen = HashSet::default();
            let is_new = |scope: &&Scope<'a>| {
                !self.start.leading.contains_key(&scope.at.key()) && seen.insert(scope.at.key())
            };
            let callers = Vec::from_iter(
                outer
                    .into_iter()
                    .chain(calls.into_iter().filter_map(scope_of))
                    .filter(is_new)
                    .map(|scope| (scope, None)),
            );
            if callers.is_empty() || (callers.len() > MAX_CALLERS && level > 0) {
                break;
            }
            levels.push(callers);
        }
        levels.iter().flatten().for_each(|(scope, _)| _ = self.start.leading.insert(scope.at.key(), None));
        // A function that reads a request's headers runs last, if nothing else has called it.
        levels.insert(
            0,
            project
                .own_nodes()
                .filter(reads_request)
                .filter_map(|node| Some((scope_of(node)?, None)))
                .collect(),
        );
        levels
    }
}

/// Returns whether the expression looks like a call that gives the SDK a handler, or that starts a listener.
pub(super) fn calls_sdk(unit: &Unit<'_>, at: Site<'_>) -> bool {
    let Some((callee, arguments)) =
        at.expr.call().filter(|(callee, _)| unit.library.may_serve(callee.last_name()))
    else {
        return false;
    };
    match callee.last_name() {
        // Many functions have one of these names. Flask, which takes the other options, cannot serve MCP.
        "run" | "Run" | "RunAsync" | "Config" | "new" | "Create" | "bind" => {
            at.field("host").is_some() && at.field("debug threaded use_reloader").is_none()
                || has_word("ToolRoute McpServerTool TcpListener", callee.owner_name())
        }
        "Start" | "SetTools" => arguments.len() == 1 && callee.owner_name().to_lowercase().contains("server"),
        // Only a listener beside a transport is of interest, and not one for a login's callback.
        "listen" | "serve" | "ListenAndServe" => unit.has_transport(),
        "prompt" | "resource" => arguments.len() > 1 || unit.language == Language::Python,
        _ => true,
    }
}

/// Returns whether the expression looks like a call that adds a tool to a registry of the project's.
pub(super) fn adds_to_registry(expr: &Expr) -> bool {
    let Some((callee, [first, ..])) = expr.call() else { return false };
    let has = |name: &str, words: [&str; 2]| words.iter().any(|word| name.contains(word));
    let (name, owner) = (callee.last_name(), callee.owner_name());
    ["register", "Register", "add_", "Add"].iter().any(|verb| name.starts_with(verb))
        && (has(name, ["Tool", "tool"])
            || (name.contains("egister")
                && (has(owner, ["Tool", "tool"]) || has(first.callee().last_name(), ["Tool", "tool"]))))
}
