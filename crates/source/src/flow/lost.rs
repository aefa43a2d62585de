//! Looks for tools by their looks, where the way from a tool to the SDK could not be followed.
//!
//! That happens if a framework that we do not model carries them there, by reflection or by dependency injection.

use foldhash::HashSet;
use mcpwarrant_syntax::{Form, Kind};

use super::{Flow, Value};
use crate::library::Offer;
use crate::project::{Site, type_name};
use crate::tools::{Handler, looks_like_tool};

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
        project.nodes().map(|node| node.at).filter(is_definition).filter_map(read).collect()
    }

    /// Takes the objects and classes that look like tools for them, if some tool is known to be missing.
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
        if self.open_registrations().next().is_none() && !self.handlers.iter().any(is_lost) && has_tools {
            return;
        }
        let project = self.project;
        let runners: HashSet<_> =
            self.lost_methods.iter().flat_map(|name| project.all_owners_of(name)).map(Site::key).collect();
        let is_tool_class = |at: &Site<'a>| {
            runners.contains(&at.key())
                || at.class().is_some_and(|class| {
                    class.form != Form::Interface
                        && (class.name.contains("Tool")
                            || class.bases.iter().any(|base| type_name(base).contains("Tool")))
                })
        };
        let is_tool_record = |at: &Site<'a>| {
            matches!(at.expr.kind, Kind::Record(..))
                && at.expr.pairs().nth(1).is_some()
                && at.field("name Name Tool tool definition").is_some()
                && looks_like_tool(at.expr.pairs().map(|(key, _)| key))
        };
        let found = Vec::from_iter(
            project.nodes().map(|node| node.at).filter(|at| is_tool_class(at) || is_tool_record(at)),
        );
        found.iter().for_each(|at| self.load(at.file));
        let made: HashSet<_> =
            self.objects.iter().filter(|object| object.is_shared).map(|object| object.at.key()).collect();
        for at in found.into_iter().filter(|at| !made.contains(&at.key())) {
            match at.class().and_then(|_| self.class_at(at)) {
                Some(class) => self.instance_of(class),
                None => self.at_top_level(at.file, |flow| flow.eval(at)),
            };
        }
        self.add_decorated_tools(&followed);
        let mut is_tool = foldhash::HashMap::default();
        for id in 0..self.objects.len() {
            let (at, class) = (self.objects[id].at, self.objects[id].class);
            if !self.objects[id].is_shared
                || self.objects[id].is_list
                || !*is_tool.entry((at.key(), class)).or_insert_with(|| {
                    class.is_some_and(|class| runners.contains(&self.classes[class].at.key()))
                        || looks_like_tool(self.member_names(id).into_iter())
                })
            {
                continue;
            }
            let mut tool = Handler::new(Offer::Tool, at);
            self.at_top_level(at.file, |flow| flow.read_value(&mut tool, Value::Object(id), 0));
            let is_declared = tool.shape.is_some()
                || self.tool_names.contains(tool.name)
                || class.is_some_and(|class| is_tool_class(&self.classes[class].at));
            if tool.function.is_some()
                && !tool.name.is_empty()
                && !tool.name.contains([' ', '/'])
                && !followed.contains(tool.name)
                && is_declared
            {
                self.add_handler(tool);
                self.has_guessed_tools = true;
            }
        }
    }
}
