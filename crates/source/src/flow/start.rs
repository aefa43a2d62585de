//! Interprets a server's start-up, to see which handlers it gives to the SDK.
//!
//! Modules run as they would. Often a framework calls the rest, so each function that leads to the SDK and has not
//! run is then run by itself, from the outermost caller inwards.

use foldhash::{HashMap, HashSet};
use mcpwarrant_syntax::{Expr, Kind, Language};

use super::Flow;
use super::leading::{adds_to_registry, calls_sdk};
use super::value::{Args, ClassId, Closure, Value};
use crate::has_word;
use crate::library::Offer;
use crate::project::{Node, Scope, Site, Unit};
use crate::tools::Handler;

/// The most steps for one call that does not lead to the SDK.
const MAX_STEPS: usize = 1_500_000;
/// A function that does not lead to the SDK, and whose runs are long, is skipped once it has taken this many steps.
const MAX_SPENT: usize = 3_000;
const LONG_RUN: usize = 60;
const MAX_RUNS: usize = 2_000;

#[derive(Default)]
pub(super) struct Start<'a> {
    /// The functions that lead to the SDK, by their keys, each with the newest closure of it.
    pub leading: HashMap<usize, Option<&'a Closure<'a>>>,
    pub leading_names: HashSet<&'a str>,
    /// How often each function has run, and how many steps that took.
    spent: HashMap<usize, (usize, usize)>,
    /// The functions that have been registered.
    handlers: HashSet<usize>,
    /// The calls of the SDK that have been reached.
    reached: HashSet<usize>,
    /// The host in the settings of the Python SDK, if the code has assigned one.
    pub default_host: Option<Value<'a>>,
    /// Whether a call was skipped because its function had taken too long before.
    has_skipped: bool,
    mounts: Vec<(usize, &'a str)>,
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
                && (self.start.leading_names.contains(name)
                    || calls_sdk(self.project.unit(node.at), node.at)
                    || adds_to_registry(node.at.expr))
        };
        // A module that only defines things is loaded once it is imported, unless it may add them to a registry.
        let is_due = |unit: &Unit<'a>| {
            unit.library.runs_top_level
                && (unit.nodes.iter().any(leads)
                    || unit.scopes.iter().any(is_decorated)
                    || (unit.file.path.contains("tool") && !unit.file.text.contains("__main__")))
        };
        let files =
            Vec::from_iter(self.project.own_files.iter().copied().filter(|file| is_due(&units[*file])));
        files.into_iter().for_each(|file| self.load(file));
        let scopes = units.iter().filter(|unit| unit.language == Language::Go).flat_map(|unit| &unit.scopes);
        scopes
            .filter(|scope| {
                scope.function.name == "init"
                    && scope.class.is_none()
                    && scope.function.body.has(&fills_registry)
            })
            .for_each(|scope| self.run_by_itself(scope));
        // These programs make their server in ways that no call shows, such as a struct that implements a trait.
        let is_main =
            |scope: &&Scope<'a>| has_word("main Main", &scope.function.name) && scope.parent.is_none();
        units
            .iter()
            .filter(|unit| matches!(unit.language, Language::Rust | Language::CSharp))
            .flat_map(|unit| &unit.scopes)
            .filter(is_main)
            .for_each(|scope| self.run_by_itself(scope));
        for (scope, call) in levels.into_iter().rev().flatten() {
            let is_due = match call {
                Some(call) => self.start.reached.insert(call.key()),
                None => !self.start.spent.contains_key(&scope.at.key()),
            };
            // A handler runs later, for a request.
            let outwards = std::iter::successors(Some(scope), |scope| {
                Some(&self.project.unit(scope.at).scopes[scope.parent?])
            });
            if is_due && !outwards.into_iter().any(|scope| self.start.handlers.contains(&scope.at.key())) {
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

    pub(super) fn run_by_itself(&mut self, scope: &'a Scope<'a>) {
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
        let project = self.project;
        for node in project.own_nodes() {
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
        let has_function = |value: Value<'a>| self.may_hold_tool(value, 3);
        // What a function gets or gives back may be a tool if a leading function calls it, or if it gets a function.
        let may_have_tools = spent > MAX_SPENT
            && (self.calls.last().is_none_or(|call| self.is_leading(call.closure))
                || args
                    .all()
                    .chain(closure.this.filter(|this| {
                        self.class_of(*this).is_some_and(|class| self.classes[class].name.contains("Tool"))
                    }))
                    .any(has_function));
        let most = if may_have_tools { MAX_STEPS / 4 } else { MAX_SPENT } * self.patience;
        let value = if self.start.leading.contains_key(&key)
            && (spent < MAX_STEPS / 4 * self.patience || runs == 0 || spent / runs < 5 * MAX_SPENT)
        {
            self.run_function(closure, args, site)
        } else if spent > most && (spent / runs.max(1) > LONG_RUN || runs > MAX_RUNS) {
            self.start.has_skipped = true;
            return Value::Unknown;
        } else {
            let steps = MAX_STEPS.min(self.limit.saturating_sub(self.steps));
            self.within_steps(steps, |flow| flow.run_function(closure, args, site)).0
        };
        self.start.spent.insert(key, (runs + 1, spent + self.steps - before));
        value
    }

    /// Returns how many handlers the start-up has found, and how many of their names.
    pub(crate) fn found(&self) -> usize {
        self.handlers
            .iter()
            .map(|handler| usize::from(handler.function.is_some()) + usize::from(!handler.name.is_empty()))
            .sum()
    }

    /// Returns whether tools seem to be missing, and a start-up with more patience may find them.
    pub(crate) fn was_too_hasty(&self) -> bool {
        let serves = |handler: &Handler<'a>| {
            handler.function.is_some() && matches!(handler.offer, Offer::Tool | Offer::AnyTool)
        };
        let is_nameless = |handler: &Handler<'a>| handler.offer == Offer::Tool && handler.name.is_empty();
        let found = self.handlers.iter().filter(|handler| handler.is_tool()).count();
        let lost =
            self.unresolved.len() + self.handlers.iter().filter(|handler| is_nameless(handler)).count();
        self.start.has_skipped && (!self.handlers.iter().any(serves) || lost * 4 > found)
    }

    /// Returns whether a top-level statement such as `main().catch(…)` starts something that does not lead to the SDK.
    pub(super) fn is_other_program(&self, statement: &Expr) -> bool {
        let calls = std::iter::successors(statement.call(), |(callee, _)| callee.owner()?.call());
        calls.last().is_some_and(|(callee, arguments)| {
            arguments.is_empty()
                && callee.name().is_some_and(|name| {
                    has_word("main run", name)
                        && self.project.units[self.file]
                            .declared
                            .get(name)
                            .is_some_and(|value| value.function().is_some())
                        && !self.project.units[self.file].scopes.iter().any(|scope| {
                            scope.name == name && self.start.leading.contains_key(&scope.at.key())
                        })
                })
        })
    }

    pub(super) fn is_leading(&self, closure: &Closure<'a>) -> bool {
        self.start.leading.contains_key(&closure.at.key())
    }

    /// Returns whether a value is a function, a class or an object with a name, or starts with one at most `depth` deep.
    fn may_hold_tool(&self, value: Value<'a>, depth: usize) -> bool {
        value.options().take(3).any(|option| match option {
            Value::Function(_) | Value::Class(_) => true,
            Value::Object(id) if depth > 0 => {
                let object = &self.objects[id];
                object.fields.get("name").or(object.fields.get("Name")).is_some()
                    || object.values().take(8).any(|inner| self.may_hold_tool(inner, depth - 1))
            }
            _ => false,
        })
    }

    pub(super) fn note_closure(&mut self, closure: &'a Closure<'a>) {
        if let Some(newest) = self.start.leading.get_mut(&closure.at.key()) {
            *newest = Some(closure);
        }
    }

    pub(crate) fn note_handler(&mut self, closure: &Closure<'a>) {
        self.start.handlers.insert(closure.at.key());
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
