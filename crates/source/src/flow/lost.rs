//! Looks for tools by their looks, where the way from a tool to the SDK could not be followed.
//!
//! That happens if a framework that we do not model carries them there, by reflection or by dependency injection.

use foldhash::{HashMap, HashSet};
use mcpwarrant_redact::secret::name_words;
use mcpwarrant_syntax::{Class, Form, Kind};

use super::functions::is_abstract;
use super::{Flow, Member, ObjectId, Value};
use crate::library::Offer;
use crate::project::{Site, type_name};
use crate::tools::{Handler, Role, looks_like_tool, role_of};

impl<'a> Flow<'a> {
    /// Returns the registrations that never got a handler.
    pub(crate) fn open_registrations(&self) -> impl Iterator<Item = Site<'a>> {
        let mut seen = HashSet::default();
        self.unresolved
            .iter()
            .copied()
            .filter(move |at| !self.resolved.contains(&at.key()) && seen.insert(at.key()))
    }

    /// Returns the definitions that are written out anywhere, for a server whose list could not be followed.
    pub(super) fn written_definitions(&mut self) -> Vec<Handler<'a>> {
        let is_definition = |at: &Site<'a>| {
            at.field("name Name").is_some() && at.field("inputSchema input_schema InputSchema").is_some()
        };
        let project = self.project;
        let read = |at: Site<'a>| {
            let mut tool = Handler::new(Offer::Tool, at);
            self.load(at.file);
            self.at_top_level(at.file, |flow| {
                let value = flow.eval(at);
                flow.read_value(&mut tool, value, 0);
            });
            (!tool.name.is_empty()).then_some(Handler { function: None, ..tool })
        };
        project.own_nodes().map(|node| node.at).filter(is_definition).filter_map(read).collect()
    }

    /// Takes the objects that look like tools for them. If no tool is known to be missing, that only applies to those
    /// that the start-up has made, and that are of the same kind as a tool which was registered.
    pub(super) fn add_lost_tools(&mut self) {
        let followed: HashSet<_> = self
            .handlers
            .iter()
            .filter(|handler| handler.followed.is_some())
            .map(|handler| handler.name)
            .collect();
        let is_lost = |handler: &Handler<'a>| {
            handler.offer == Offer::Tool && (handler.name.is_empty() || !followed.contains(handler.name))
        };
        let has_tools = self.handlers.iter().any(|handler| handler.is_tool() && handler.followed.is_some());
        let is_any_missing =
            self.open_registrations().next().is_some() || self.handlers.iter().any(is_lost) || !has_tools;
        let runners: HashSet<_> = self
            .lost_methods
            .iter()
            .flat_map(|name| self.project.all_owners_of(name))
            .map(Site::key)
            .collect();
        self.make_unmade_records();
        if is_any_missing {
            self.make_unmade_classes(&runners);
            self.add_decorated_tools(&followed);
        }
        let (mut is_tool, mut found) = (HashMap::default(), Vec::new());
        for id in 0..self.objects.len() {
            let (at, class) = (self.objects[id].at, self.objects[id].class);
            let declaration = class.map(|class| self.classes[class].at);
            let looks_so = || {
                declaration.is_some_and(|at| runners.contains(&at.key()))
                    || looks_like_tool(self.member_names(id).into_iter())
            };
            let may_run = class.is_some()
                || self.objects[id].fields.all.iter().any(|(_, value)| value.closure().is_some());
            if !self.objects[id].is_shared
                || !may_run
                || !*is_tool.entry((at.key(), class)).or_insert_with(looks_so)
            {
                continue;
            }
            let mut tool = Handler::new(Offer::Tool, at);
            self.at_top_level(at.file, |flow| flow.read_value(&mut tool, Value::Object(id), 0));
            let is_declared = tool.shape.is_some()
                || self.tool_names.contains(tool.name)
                || declaration.is_some_and(|at| is_tool_class(at, &runners));
            if tool.function.is_some()
                && !tool.name.is_empty()
                && !tool.name.contains([' ', '/'])
                && is_declared
            {
                found.push((self.kind_of(id), tool));
            }
        }
        let kinds: HashSet<_> = found
            .iter()
            .filter(|(_, tool)| followed.contains(tool.name))
            .map(|(kind, _)| kind.clone())
            .collect();
        for (kind, tool) in found.into_iter().filter(|(_, tool)| !followed.contains(tool.name)) {
            if is_any_missing || kinds.contains(&kind) {
                self.add_handler(tool);
                self.has_guessed_tools = true;
            }
        }
        if !self.handlers.iter().any(|handler| {
            handler.is_tool() && handler.function.is_some() || handler.followed.is_some() && handler.is_tool()
        }) {
            self.add_classes_named_as_tools();
        }
    }

    /// Takes each class such as `ReadFileTool` for the tool `read_file`, if it has a base and a method that runs it.
    fn add_classes_named_as_tools(&mut self) {
        let project = self.project;
        for at in project.own_nodes().map(|node| node.at) {
            let written =
                at.class().filter(|class| class.bases.iter().any(|base| type_name(base).contains("Tool")));
            let Some((written, name)) =
                written.and_then(|class| Some((class, class.name.strip_suffix("Tool")?)))
            else {
                continue;
            };
            let Some(class) = self.class_at(at) else { continue };
            let is_runner = |member: &&Member<'a>| {
                matches!(role_of(member.name()), Some(Role::Runs(_)))
                    && member.slot.value.function().is_some_and(|own| !is_abstract(own))
            };
            let Some(runner) = self.classes[class].members.iter().find(is_runner).copied() else { continue };
            self.at_top_level(at.file, |flow| {
                let this = flow.instance_of(class);
                let (function, name) = (
                    flow.method(runner, this).map(Value::Function),
                    flow.intern(&name_words(name).join("_")),
                );
                let description = flow.eval(at.to(&written.doc)).text();
                flow.add_handler(Handler { name, function, description, ..Handler::new(Offer::Tool, at) });
                flow.has_guessed_tools = true;
            });
        }
    }

    /// Returns what objects of one kind share: the name of their most distant base, or else the names of their fields.
    fn kind_of(&self, id: ObjectId) -> Vec<&'a str> {
        let base = self.objects[id].class.and_then(|class| self.classes[class].ancestors.last());
        base.map_or_else(|| self.member_names(id), |base| vec![self.classes[*base].name])
    }

    /// Makes an object of each class that is written like a tool.
    fn make_unmade_classes(&mut self, runners: &HashSet<usize>) {
        let project = self.project;
        for at in project.own_nodes().map(|node| node.at).filter(|at| is_tool_class(*at, runners)) {
            self.load(at.file);
            self.class_at(at).into_iter().for_each(|class| _ = self.instance_of(class));
        }
    }

    /// Makes each record that is written like a tool, and that the start-up has not made. A setting may turn it on.
    fn make_unmade_records(&mut self) {
        let is_tool_record = |at: &Site<'a>| {
            matches!(at.expr.kind, Kind::Record(..))
                && at.field("name Name Tool tool definition").is_some()
                && looks_like_tool(at.expr.pairs().map(|(key, _)| key))
        };
        let project = self.project;
        let found = Vec::from_iter(project.own_nodes().map(|node| node.at).filter(is_tool_record));
        found.iter().for_each(|at| self.load(at.file));
        let (mut made, mut counted) = (HashSet::default(), 0);
        for at in found {
            // The function around it gives it its type and its variables.
            for scope in [project.unit(at).scope_of(at.expr), None] {
                made.extend(
                    self.objects[counted..]
                        .iter()
                        .filter(|object| object.is_shared)
                        .map(|object| object.at.key()),
                );
                counted = self.objects.len();
                match scope {
                    _ if made.contains(&at.key()) => {}
                    Some(scope) if made.insert(scope.at.key()) => self.run_by_itself(scope),
                    Some(_) => {}
                    None => _ = self.at_top_level(at.file, |flow| flow.eval(at)),
                }
            }
        }
    }
}

/// `runners` holds the keys of the classes with a method that the arguments of a lost tool may have gone to.
fn is_tool_class(at: Site<'_>, runners: &HashSet<usize>) -> bool {
    let is_named_so = |class: &Class| {
        class.name.contains("Tool") || class.bases.iter().any(|base| type_name(base).contains("Tool"))
    };
    runners.contains(&at.key())
        || at.class().is_some_and(|class| class.form != Form::Interface && is_named_so(class))
}
