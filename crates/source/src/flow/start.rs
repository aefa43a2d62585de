//! Interprets a server's start-up, to see which handlers it gives to the SDK.
//!
//! Modules run as they would. Often a framework calls the rest, so each function that leads to the SDK and has not
//! run is then run by itself, from the outermost caller inwards.

use foldhash::{HashMap, HashSet};
use mcpwarrant_syntax::{Expr, Kind, Language};

use super::Flow;
use super::value::{Args, ClassId, Closure, Value};
use crate::has_word;
use crate::library::Offer;
use crate::project::{Node, Scope, Site, Unit};
use crate::tools::Handler;

/// Callers are looked for this many levels up, until one level has too many.
const MAX_LEVELS: usize = 6;
const MAX_CALLERS: usize = 600;
/// The most steps for one call that does not lead to the SDK.
const MAX_STEPS: usize = 1_500_000;
/// A function that does not lead to the SDK, and whose runs are long, is skipped once it has taken this many steps.
const MAX_SPENT: usize = 20_000;
const LONG_RUN: usize = 500;

#[derive(Default)]
pub(super) struct Start<'a> {
    /// The functions that lead to the SDK, by their keys, each with the newest closure of it.
    leading: HashMap<usize, Option<&'a Closure<'a>>>,
    leading_names: HashSet<&'a str>,
    /// How often each function has run, and how many steps that took.
    spent: HashMap<usize, (usize, usize)>,
    /// The calls of the SDK that have been reached.
    reached: HashSet<usize>,
    /// The host in the settings of the Python SDK, if the code has assigned one.
    pub default_host: Option<Value<'a>>,
    mounts: Vec<(usize, &'a str)>,
}

/// Returns whether the expression looks like a call that gives the SDK a handler, or that starts a listener.
fn calls_sdk(unit: &Unit<'_>, at: Site<'_>) -> bool {
    let Some((callee, arguments)) =
        at.expr.call().filter(|(callee, _)| unit.library.may_serve(callee.last_name()))
    else {
        return false;
    };
    match callee.last_name() {
        // Many functions have one of these names.
        "run" | "Run" | "RunAsync" | "Config" | "new" | "Create" | "bind" => {
            at.field("host").is_some() || has_word("ToolRoute McpServerTool TcpListener", callee.owner_name())
        }
        "Start" | "SetTools" => arguments.len() == 1 && callee.owner_name().to_lowercase().contains("server"),
        "prompt" | "resource" => arguments.len() > 1 || unit.language == Language::Python,
        _ => true,
    }
}

/// Returns whether a Go `init` function may add to a registry.
fn fills_registry(statement: &Expr) -> bool {
    let name = statement.call().map_or("", |(callee, _)| callee.last_name());
    matches!(statement.kind, Kind::Assign { declares: false, .. })
        || ["egister", "AddTool"].iter().any(|word| name.contains(word))
}

fn is_decorated(scope: &Scope<'_>) -> bool {
    scope.parent.is_none() && scope.class.is_none() && !scope.function.decorators.is_empty()
}

impl<'a> Flow<'a> {
    pub(crate) fn start_up(&mut self) {
        let (units, levels) = (self.project.units, self.find_leading());
        let leads = |node: &Node<'a>| {
            let name = node.at.expr.call().map_or("", |(callee, _)| callee.last_name());
            node.scope.is_none()
                && (self.start.leading_names.contains(name) || calls_sdk(self.project.unit(node.at), node.at))
        };
        // A module that only defines things is loaded once it is imported, unless it may add them to a registry.
        let is_due = |unit: &Unit<'a>| {
            unit.library.runs_top_level
                && (unit.nodes.iter().any(leads)
                    || unit.scopes.iter().any(is_decorated)
                    || unit.file.path.contains("tool"))
        };
        let files = Vec::from_iter((0..units.len()).filter(|file| is_due(&units[*file])));
        files.into_iter().for_each(|file| self.load(file));
        let scopes = units.iter().filter(|unit| unit.language == Language::Go).flat_map(|unit| &unit.scopes);
        scopes
            .filter(|scope| {
                scope.function.name == "init"
                    && scope.class.is_none()
                    && scope.function.body.has(&fills_registry)
            })
            .for_each(|scope| self.run_by_itself(scope));
        for (scope, call) in levels.into_iter().rev().flatten() {
            let is_due = match call {
                Some(call) => self.start.reached.insert(call.key()),
                None => !self.start.spent.contains_key(&scope.at.key()),
            };
            if is_due {
                self.run_by_itself(scope);
            }
        }
        self.add_marked_handlers();
        self.add_own_protocol();
        for (server, prefix) in std::mem::take(&mut self.start.mounts) {
            for index in Vec::from_iter(
                (0..self.handlers.len()).filter(|index| self.handlers[*index].server == server),
            ) {
                self.handlers[index].name = self.intern(&format!("{prefix}_{}", self.handlers[index].name));
            }
        }
    }

    /// Returns the functions that lead to the SDK, level by level. Those of the first level come with their call of it.
    fn find_leading(&mut self) -> Vec<Vec<(&'a Scope<'a>, Option<Site<'a>>)>> {
        let project = self.project;
        let scope_of = |node: Node<'a>| Some(&project.unit(node.at).scopes[node.scope?]);
        let is_of_sdk = |node: &Node<'a>| calls_sdk(project.unit(node.at), node.at);
        let reads_request = |node: &Node<'a>| {
            let name = node.at.expr.callee().last_name();
            has_word("authInfo get_access_token get_http_headers", name)
                || (has_word("headers Header", name) && has_word("req request r", node.at.expr.owner_name()))
        };
        let mut levels = vec![Vec::from_iter(
            project.nodes().filter(is_of_sdk).filter_map(|node| Some((scope_of(node)?, Some(node.at)))),
        )];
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
                    .filter(|_| scope.name == "constructor")
                    .map_or(scope.name, |class| &class.name);
                names.entry(if is_named { name } else { "" }).or_default().push(scope);
                outer.extend(scope.parent.map(|parent| &project.unit(scope.at).scopes[parent]));
            }
            names.remove("");
            self.start.leading_names.extend(names.keys());
            // A short name such as `run` or `register` only counts in a file that can mean this function.
            let mut is_meant = HashMap::default();
            let mut may_call = |at: Site<'a>, name: &'a str, callees: &[&Scope<'a>]| {
                *is_meant.entry((at.file, name)).or_insert_with(|| {
                    name.len() > 10 || callees.iter().take(20).any(|callee| project.may_use(at.file, callee))
                })
            };
            let calls = Vec::from_iter(project.nodes().filter(|node| {
                let name = node.at.expr.call().map_or("", |(callee, _)| callee.last_name());
                names.get(name).is_some_and(|callees| may_call(node.at, name, callees))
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
            project.nodes().filter(reads_request).filter_map(|node| Some((scope_of(node)?, None))).collect(),
        );
        levels
    }

    fn run_by_itself(&mut self, scope: &'a Scope<'a>) {
        self.at_top_level(scope.at.file, |flow| {
            if let Some(closure) = flow.closure_of(scope) {
                flow.enter(closure, flow.unknown_args(), None);
            }
        });
    }

    /// Returns a function with as much of what it would capture as is known.
    pub(crate) fn closure_of(&mut self, scope: &'a Scope<'a>) -> Option<&'a Closure<'a>> {
        self.load(scope.at.file);
        if let Some(class) = scope.class.and_then(|class| self.class_at(class)) {
            let member = self.classes[class]
                .members
                .iter()
                .copied()
                .find(|member| member.value().key() == scope.at.key());
            if let Some(member) = member {
                let this = self.instance_of(class);
                return self.method(member, this);
            }
        }
        let made = self.start.leading.get(&scope.at.key()).copied().flatten();
        let this = (scope.function.receiver != mcpwarrant_syntax::Receiver::None).then_some(Value::Unknown);
        let plain = Closure {
            at: scope.at,
            function: scope.function,
            frame: scope.at.file,
            this,
            bound: Args::default(),
        };
        Some(made.unwrap_or_else(|| self.arena.alloc(plain)))
    }

    /// Finds the functions that answer `tools/call` without an SDK.
    fn add_own_protocol(&mut self) {
        if self.handlers.iter().any(|handler| {
            handler.function.is_some() && matches!(handler.offer, Offer::Tool | Offer::AnyTool)
        }) {
            return;
        }
        for node in self.project.nodes() {
            let offer = match node.at.expr.text() {
                Some("tools/call") => Offer::AnyTool,
                Some("tools/list") => Offer::ToolList,
                _ => continue,
            };
            let Some(scope) = node
                .scope
                .filter(|_| node.is_conditional)
                .map(|scope| &self.project.unit(node.at).scopes[scope])
            else {
                continue;
            };
            let is_compared = |expr: &Expr| match &expr.kind {
                Kind::Binary(_, sides) => sides.iter().any(|side| std::ptr::eq(side, node.at.expr)),
                Kind::List(labels) => labels.iter().any(|label| std::ptr::eq(label, node.at.expr)),
                _ => false,
            };
            if self.take_step() && self.handlers.len() < 20 && scope.function.body.has(&is_compared) {
                let function =
                    self.at_top_level(node.at.file, |flow| flow.closure_of(scope)).map(Value::Function);
                self.add_handler(Handler {
                    function,
                    name: node.at.expr.text().unwrap_or_default(),
                    ..Handler::new(offer, node.at)
                });
            }
        }
    }

    pub(super) fn run_at_start(
        &mut self,
        closure: &'a Closure<'a>,
        args: Args<'a>,
        site: Option<Site<'a>>,
    ) -> Value<'a> {
        let (key, before) = (closure.at.key(), self.steps);
        let (runs, spent) = *self.start.spent.entry(key).or_default();
        // What a function gets or gives back may be a tool if a leading function calls it, or if it gets a function.
        let may_have_tools = self.calls.last().is_none_or(|call| self.is_leading(call.closure))
            || args.all().any(|value| value.closure().is_some() || value.object().is_some());
        let most = if may_have_tools { MAX_STEPS } else { MAX_SPENT };
        let value = if self.start.leading.contains_key(&key) {
            self.run_function(closure, args, site)
        } else if spent > most && spent / runs.max(1) > LONG_RUN {
            return Value::Unknown;
        } else {
            let steps = MAX_STEPS.min(self.limit.saturating_sub(self.steps));
            self.within_steps(steps, |flow| flow.run_function(closure, args, site)).0
        };
        self.start.spent.insert(key, (runs + 1, spent + self.steps - before));
        value
    }

    pub(super) fn is_leading(&self, closure: &Closure<'a>) -> bool {
        self.start.leading.contains_key(&closure.at.key())
    }

    pub(super) fn note_closure(&mut self, closure: &'a Closure<'a>) {
        if let Some(newest) = self.start.leading.get_mut(&closure.at.key()) {
            *newest = Some(closure);
        }
    }

    pub(crate) fn note_reached(&mut self, call: Site<'a>) {
        self.start.reached.insert(call.key());
        // A decorator is called twice.
        self.start.reached.insert(call.to(call.expr.callee()).key());
    }

    pub(super) fn leads_to_sdk(&self, name: &str) -> bool {
        !self.request.is_running && self.start.leading_names.contains(name)
    }

    pub(crate) fn mount(&mut self, server: usize, prefix: &'a str) {
        if server != 0 && !self.start.mounts.iter().take(100).any(|(known, _)| *known == server) {
            self.start.mounts.push((server, prefix));
        }
    }

    /// Returns whether `name` is a method of the SDK itself, of which a bundle holds a copy.
    pub(super) fn is_copy_of_sdk(&self, class: ClassId, name: &str) -> bool {
        // A class in the file that names the protocol's own methods is the project's SDK.
        let is_sdk = || {
            let speaks_protocol =
                self.project.unit(self.classes[class].at).file.text.contains("\"tools/call\"")
                    && has_word("tool resource prompt", name);
            speaks_protocol
                || ["setToolRequestHandlers", "assertRequestHandlerCapability"]
                    .iter()
                    .any(|own| self.slot(class, own).is_some())
        };
        self.library().may_serve(name) && is_sdk()
    }
}
