//! Holds all that is known of each language and its libraries, in one table a language.
//!
//! An entry says what a function [`Does`]. Its names are separated by spaces, and have three forms:
//! `fs.readFile` is `readFile` reached through something named `fs`, `fetch` is a global name or a module that is
//! itself called, and `*.query` is a method of any object that the project does not define.

mod csharp;
mod does;
mod go;
mod java;
mod python;
mod rust;
mod script;

use std::sync::OnceLock;

use foldhash::HashMap;
use mcpwarrant_syntax::Language;

pub(crate) use does::{Does, Offer};

use crate::flow::Outside;

type Table = &'static [(Does, &'static str)];

pub(crate) struct Library {
    pub name: &'static str,
    /// The functions of libraries, and the methods of their objects.
    calls: Table,
    /// The methods of the language's own texts, lists and maps. The receiver counts as the first argument.
    methods: Table,
    /// The members of those values, and of paths and URLs, that are not called.
    properties: Table,
    /// The decorators, base classes and overridden methods by which a framework finds a handler on its own.
    marks: Table,
    /// The lockfiles and the manifests. A name that starts with a dot is an ending.
    pub lockfiles: &'static str,
    pub manifests: &'static str,
    /// The calls that serve MCP over HTTP, and those among them that do not check the origin by themselves.
    pub http_transports: &'static str,
    pub unguarded_transports: &'static str,
    pub stdio_transports: &'static str,
    /// The names that show a check of `Origin` or `Host`, and of a caller's credential.
    pub origin_checks: &'static str,
    pub authentication: &'static str,

    /// Whether a file's statements run when it is imported. Otherwise it only declares names, for all its package.
    pub runs_top_level: bool,
    pub enforces_types: bool,
    /// Whether a method can name the members of its class without `this`.
    pub sees_members: bool,
    /// Whether a loop's variables end with each turn.
    pub has_blocks: bool,
    pub empty_is_false: bool,
    pub loops_over_keys: bool,
    /// Whether `+` joins lists.
    pub adds_lists: bool,
    /// Whether the SDK checks the arguments against the schema before it calls a handler that serves all tools.
    pub validates_for_dispatcher: bool,
    index: OnceLock<Index>,
}

#[derive(Default)]
struct Index {
    /// What each last name does, with the name that has to come before it.
    calls: HashMap<&'static str, Vec<(&'static str, Does)>>,
    methods: HashMap<&'static str, Does>,
    properties: HashMap<&'static str, Does>,
    marks: HashMap<&'static str, Does>,
}

pub(crate) static ALL: [&Library; 6] =
    [&script::LIBRARY, &python::LIBRARY, &go::LIBRARY, &rust::LIBRARY, &java::LIBRARY, &csharp::LIBRARY];

fn entries(table: Table) -> impl Iterator<Item = (&'static str, Does)> {
    table.iter().flat_map(|(does, names)| names.split_whitespace().map(|name| (name, *does)))
}

impl Library {
    pub(crate) fn of(language: Language) -> &'static Self {
        match language {
            Language::JavaScript | Language::TypeScript | Language::Tsx => &script::LIBRARY,
            Language::Python => &python::LIBRARY,
            Language::Go => &go::LIBRARY,
            Language::Rust => &rust::LIBRARY,
            Language::Java => &java::LIBRARY,
            Language::CSharp => &csharp::LIBRARY,
        }
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let [methods, properties, marks] =
                [self.methods, self.properties, self.marks].map(|table| entries(table).collect());
            let mut index = Index { methods, properties, marks, ..Index::default() };
            for (name, does) in entries(self.calls) {
                // `fs.a,b` is short for `fs.a` and `fs.b`, and `x|y.a` for `x.a` and `y.a`.
                let (owners, names) = name.rsplit_once('.').unwrap_or(("", name));
                for name in names.split(',') {
                    index.calls.entry(name).or_default().extend(owners.split('|').map(|owner| (owner, does)));
                }
            }
            index
        })
    }

    fn find(&self, name: &str, fits: impl Fn(&str) -> bool) -> Option<Does> {
        self.index().calls.get(name)?.iter().find(|(owner, _)| fits(owner)).map(|(_, does)| *does)
    }

    pub(crate) fn of_outside<'a>(&self, outside: &'a Outside<'a>) -> Option<Does> {
        let mut before = outside.links().skip_while(|link| link.args.is_some());
        let before = before.nth(1);
        self.find(outside.name, |owner| match before {
            None => owner.is_empty(),
            Some(before) => !owner.is_empty() && before.passes(owner),
        })
    }

    pub(crate) fn function(&self, name: &str) -> Option<Does> {
        self.find(name, str::is_empty)
    }

    pub(crate) fn of_any_object(&self, name: &str) -> Option<Does> {
        self.find(name, |owner| owner == "*")
    }

    /// Returns whether a call with this last name can hand a handler to an SDK, or start a listener.
    pub(crate) fn may_serve(&self, name: &str) -> bool {
        let serves = |(_, does): &(&str, Does)| {
            matches!(does, Does::Registers(_) | Does::SetsHandler | Does::Listens { .. } | Does::Server)
        };
        self.index().calls.get(name).is_some_and(|all| all.iter().any(serves))
    }

    pub(crate) fn method(&self, name: &str) -> Option<Does> {
        self.index().methods.get(name).copied()
    }

    pub(crate) fn property(&self, name: &str) -> Option<Does> {
        self.index().properties.get(name).copied()
    }

    pub(crate) fn mark(&self, name: &str) -> Option<Offer> {
        // Each framework has its own attribute for a tool, such as `McpServerTool`.
        let name = if name.ends_with("Tool") { "Tool" } else { name };
        if let Some(Does::Registers(offer)) = self.index().marks.get(name) { Some(*offer) } else { None }
    }
}
