//! Finds the tools that the code defines. It goes by their shape, so that a custom registry or wrapper hides none.

mod catalog;
mod schema;

use foldhash::HashSet;

pub use catalog::Definitions;
pub(crate) use catalog::definitions;
pub(crate) use schema::{Parameter, is_safe_pattern, parameters};

use crate::project::{Binding, Project};
use crate::scopes::ExprRef;
use crate::syntax::{Expr, Function, Kind, Language};
use crate::words::has_word;

const SCHEMA: &str = "inputSchema input_schema InputSchema parameters schema inputs input paramsSchema argsSchema zodSchema args";
const HANDLER: &str = "handler Handler execute run call handle cb callback fn process";

pub(crate) struct Tool<'a> {
    /// The name is empty if it is only known at run time.
    pub name: String,
    pub at: ExprRef<'a>,
    pub description: Option<(String, ExprRef<'a>)>,
    pub has_schema: bool,
    /// Whether it is registered with a handler that we cannot find.
    pub lacks_handler: bool,
    pub parameters: Vec<Parameter<'a>>,
    pub annotations: Option<ExprRef<'a>>,
    pub handler: Option<(ExprRef<'a>, ArgStyle)>,
}

/// How a handler gets its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ArgStyle {
    /// The first parameter holds all arguments.
    Record,
    /// Each argument has its own parameter.
    Separate,
    /// The handler gets a request that holds the tool's name and the arguments.
    Request,
    /// The handler gets the tool's name and then all arguments.
    Named,
    /// A Go handler gets a request, and perhaps a struct with the arguments.
    Go,
}

pub(crate) fn find<'a>(project: &Project<'a>) -> Vec<Tool<'a>> {
    let nodes = project.units.iter().flat_map(|unit| &unit.nodes);
    let mut tools: Vec<_> = nodes
        .filter_map(|node| match &node.at.expr.kind {
            Kind::Call(callee, arguments) => from_call(project, node.at, callee, arguments),
            Kind::Record(..) => from_record(project, node.at, false),
            Kind::Function(function) => from_decorator(project, node.at, function),
            Kind::Class(_) => from_class(project, node.at),
            _ => None,
        })
        .collect();
    // A record that is handed to a registration is found twice, and only the registration may have the handler.
    let handled: HashSet<_> =
        tools.iter().filter(|tool| tool.handler.is_some()).map(|tool| tool.at.key()).collect();
    let mut seen = HashSet::default();
    tools.retain(|tool| {
        (tool.handler.is_some() || !handled.contains(&tool.at.key()))
            && seen.insert((tool.at.key(), tool.handler.map(|(at, _)| at.key())))
    });
    tools
}

/// Counts the calls that register a tool that cannot be identified, such as a loop over an imported list.
pub(crate) fn count_unresolved(project: &Project<'_>) -> usize {
    let nodes = || project.units.iter().flat_map(|unit| &unit.nodes).map(|node| node.at);
    // Such a call most likely registers the records and classes that were found by their shape.
    let has_handler = |tool: Option<Tool<'_>>| tool.is_some_and(|tool| tool.handler.is_some());
    if nodes().any(|at| match &at.expr.kind {
        Kind::Record(..) => has_handler(from_record(project, at, false)),
        _ => has_handler(from_class(project, at)),
    }) {
        return 0;
    }
    let is_unresolved = |at: &ExprRef<'_>| {
        at.expr.call().is_some_and(|(callee, arguments)| {
            has_word("registerTool addTool add_tool AddTool", callee.last_name())
                && callee.owner().is_some()
                && from_call(project, *at, callee, arguments).is_none()
        })
    };
    nodes().filter(is_unresolved).count()
}

/// Counts the places where a handler of resources or prompts is registered.
pub(crate) fn count_other_handlers(project: &Project<'_>) -> usize {
    const REGISTRATIONS: &str = "registerResource registerPrompt addResource addResourceTemplate addPrompt add_resource add_prompt \
        AddResource AddResources AddResourceTemplate AddPrompt AddPrompts";
    const DECORATORS: &str = "resource prompt read_resource get_prompt";
    let registers = |at: ExprRef<'_>| match &at.expr.kind {
        Kind::Call(callee, arguments) => {
            let (name, first) = (callee.last_name(), arguments.first());
            let is_about = |word: &str| first.is_some_and(|first| first.last_name().contains(word));
            let is_low_level = is_about("ReadResource")
                || is_about("GetPrompt")
                || first
                    .and_then(Expr::text)
                    .is_some_and(|method| has_word("resources/read prompts/get", method));
            let has_handler =
                arguments.len() > 1 && arguments.last().is_some_and(|last| last.function().is_some());
            (has_word(REGISTRATIONS, name) && callee.owner().is_some())
                || (has_word("resource prompt", name) && has_handler)
                || (name.ends_with("etRequestHandler") && is_low_level)
                || at.field("on_read_resource on_get_prompt").is_some()
        }
        Kind::Function(function) => {
            function.decorators.iter().any(|decorator| has_word(DECORATORS, decorator.callee().last_name()))
        }
        _ => false,
    };
    // Build output repeats its source, so it counts only if there is no source.
    let has_source = project.units.iter().any(|unit| !unit.file.is_built);
    let units = project.units.iter().filter(|unit| !(has_source && unit.file.is_built));
    units.flat_map(|unit| &unit.nodes).filter(|node| registers(node.at)).count()
}

impl<'a> Tool<'a> {
    fn new(project: &Project<'a>, name: ExprRef<'a>) -> Self {
        let text = project.text(name).filter(|text| text.len() <= 200 && !text.contains('…'));
        Self {
            name: text.unwrap_or_default(),
            at: project.plain(name),
            description: None,
            has_schema: false,
            lacks_handler: false,
            parameters: Vec::new(),
            annotations: None,
            handler: None,
        }
    }

    fn describe(&mut self, project: &Project<'a>, text: Option<ExprRef<'a>>) {
        self.description =
            text.and_then(|at| Some((project.text(at)?, project.plain(at)))).or(self.description.take());
    }

    /// Reads the description, annotations and schema from a record of options or from keyword arguments.
    fn configure(&mut self, project: &Project<'a>, options: ExprRef<'a>) {
        self.describe(project, options.field("description Description"));
        self.annotations = options.field("annotations Annotations").map(|at| project.plain(at));
        if let Some(schema) = options.field(SCHEMA) {
            (self.has_schema, self.parameters) = (true, parameters(project, schema));
        }
    }

    fn handled_by(mut self, project: &Project<'a>, handler: Option<ExprRef<'a>>) -> Self {
        let Some((at, function)) = handler.and_then(|at| Some((at, at.expr.function()?))) else {
            return self;
        };
        let style = match project.language(at) {
            Language::Go => ArgStyle::Go,
            Language::Python
                if function.parameters.iter().all(|slot| slot.target.name() != Some("arguments")) =>
            {
                ArgStyle::Separate
            }
            _ => ArgStyle::Record,
        };
        if self.description.is_none() {
            self.describe(project, function.docstring().map(|text| at.to(text)));
        }
        match (style, function.parameters.get(2)) {
            (ArgStyle::Separate, _) => self.parameters = schema::of_slots(project, at, &function.parameters),
            (ArgStyle::Go, Some(input)) => {
                self.parameters.extend(parameters(project, at.to(&input.annotation)))
            }
            _ => {}
        }
        Self { handler: Some((at, style)), ..self }
    }

    fn dispatcher(project: &Project<'a>, handler: ExprRef<'a>, style: ArgStyle) -> Option<Self> {
        let handler = project.function(handler)?;
        Some(Self { handler: Some((handler, style)), ..Self::new(project, handler) })
    }
}

/// Recognises a call such as `server.tool(name, …, handler)`, or one that sets a low-level handler for all tools.
fn from_call<'a>(
    project: &Project<'a>,
    at: ExprRef<'a>,
    callee: &'a Expr,
    arguments: &'a [Expr],
) -> Option<Tool<'a>> {
    // Python's decorators can be called by hand.
    if let (Some((inner, _)), [function]) = (callee.call(), arguments)
        && inner.last_name() == "tool"
    {
        return from_python(project, project.function(at.to(function))?, Some(at.to(callee)));
    }
    if let Some(handler) = at.field("on_call_tool") {
        return Tool::dispatcher(project, handler, ArgStyle::Request);
    }
    let (name, first) = (callee.last_name(), at.to(arguments.first()?));
    if name.ends_with("etRequestHandler") || name == "add_request_handler" {
        let written = format!("{} {}", first.expr.last_name(), project.resolve(first).library_path());
        let is_call = written.contains("CallTool") || first.expr.text() == Some("tools/call");
        return Tool::dispatcher(project, at.to(arguments.last().filter(|_| is_call)?), ArgStyle::Request);
    }
    let is_about_tools =
        name.as_bytes().windows(4).any(|part| part.eq_ignore_ascii_case(b"tool")) || name == "from_function";
    if !is_about_tools || name.starts_with("call") || name.starts_with("execute") {
        return None;
    }
    let handler = || {
        arguments
            .iter()
            .rev()
            .find_map(|argument| project.function(at.to(argument)))
            .or_else(|| project.function(at.field(HANDLER)?))
    };
    match project.language(at) {
        Language::Python if name == "Tool" => from_record(project, at, true),
        Language::Python => {
            let function = project.function(at.field("fn").unwrap_or(first));
            from_python(
                project,
                function.filter(|_| has_word("tool add_tool from_function", name))?,
                Some(at),
            )
        }
        Language::Go => {
            let handler = handler();
            let mut definitions = arguments.iter().map(|argument| project.plain(at.to(argument))).chain([at]);
            let tool = definitions.find_map(|definition| {
                from_record(project, definition, true).or_else(|| from_go_builder(project, definition))
            });
            let tool = tool.or_else(|| Some(Tool::new(project, handler.filter(|_| name == "AddTool")?)))?;
            Some(tool.handled_by(project, handler))
        }
        _ => {
            let (mut tool, handler) = (Tool::new(project, first), handler());
            let is_official = has_word("tool registerTool", name) && callee.owner().is_some();
            if arguments.len() < 2
                || (tool.name.is_empty() && !(is_official && handler.is_some()))
                || tool.name.contains(' ')
            {
                return None;
            }
            tool.lacks_handler = handler.is_none();
            for argument in arguments[1..].iter().map(|argument| at.to(argument)) {
                let plain = project.plain(argument);
                match plain.field("description inputSchema title") {
                    Some(field) if project.text(field).is_some() || plain.field("inputSchema").is_some() => {
                        tool.configure(project, plain)
                    }
                    _ if plain.expr.pairs().any(|(key, _)| key.ends_with("Hint")) => {
                        tool.annotations = Some(plain)
                    }
                    _ if tool.description.is_none() && project.text(argument).is_some() => {
                        tool.describe(project, Some(argument))
                    }
                    _ if tool.parameters.is_empty() => tool.parameters = parameters(project, argument),
                    _ => {}
                }
            }
            (is_official
                || (handler.is_some() && (tool.description.is_some() || !tool.parameters.is_empty())))
            .then(|| tool.handled_by(project, handler))
        }
    }
}

/// Recognises a record with a name, a description and a schema.
fn from_record<'a>(project: &Project<'a>, at: ExprRef<'a>, is_known: bool) -> Option<Tool<'a>> {
    let name = at.field("name Name")?;
    let is_typed = matches!(&at.expr.kind, Kind::Record(Some(kind), _) if kind.last_name() == "Tool");
    let is_certain = is_known || is_typed || at.field("inputSchema input_schema").is_some();
    if !is_certain && (at.field("description").is_none() || at.field(SCHEMA).is_none()) {
        return None;
    }
    let (mut tool, handler) =
        (Tool::new(project, name), at.field(HANDLER).and_then(|handler| project.function(handler)));
    tool.configure(project, at);
    // A CLI subcommand also has a name, a description and `args`.
    let is_tool = is_certain || (handler.is_some() && at.field("args").is_none());
    (is_tool && !tool.name.is_empty()).then(|| tool.handled_by(project, handler))
}

/// Recognises `NewTool(name, WithDescription(…), WithString(…))` from the community's Go SDK, `mcp-go`.
fn from_go_builder<'a>(project: &Project<'a>, at: ExprRef<'a>) -> Option<Tool<'a>> {
    let (_, arguments) = at.expr.call().filter(|(callee, _)| callee.last_name() == "NewTool")?;
    let mut tool = Tool::new(project, at.to(arguments.first()?));
    for (option, values) in arguments.iter().filter_map(Expr::call) {
        match option.last_name().strip_prefix("With") {
            Some("Description") => tool.describe(project, values.first().map(|text| at.to(text))),
            Some(kind) => tool.parameters.extend(schema::of_option(project, at, kind, values)),
            None => {}
        }
    }
    Some(tool)
}

fn from_python<'a>(
    project: &Project<'a>,
    function: ExprRef<'a>,
    options: Option<ExprRef<'a>>,
) -> Option<Tool<'a>> {
    let positional = options
        .and_then(|call| Some(call.to(call.expr.call()?.1.first().filter(|first| first.text().is_some())?)));
    let mut tool =
        Tool::new(project, options.and_then(|call| call.field("name")).or(positional).unwrap_or(function));
    if tool.name.is_empty() {
        tool.name = function.expr.function()?.name.to_string();
    }
    options.into_iter().for_each(|options| tool.configure(project, options));
    Some(tool.handled_by(project, Some(function)))
}

fn from_decorator<'a>(project: &Project<'a>, at: ExprRef<'a>, function: &'a Function) -> Option<Tool<'a>> {
    function.decorators.iter().find_map(|decorator| {
        let (callee, arguments) = decorator.call().unwrap_or((decorator, &[]));
        match callee.last_name() {
            "call_tool" => Tool::dispatcher(project, at, ArgStyle::Named),
            "Tool" => {
                Some(from_record(project, at.to(arguments.first()?), true)?.handled_by(project, Some(at)))
            }
            name if name == "tool" || name.ends_with("_tool") => {
                from_python(project, at, Some(at.to(decorator)))
            }
            _ => None,
        }
    })
}

/// Recognises a class with a name, a description and a method that runs the tool.
fn from_class<'a>(project: &Project<'a>, at: ExprRef<'a>) -> Option<Tool<'a>> {
    let Kind::Class(class) = &at.expr.kind else { return None };
    let method = HANDLER.split(' ').chain(["run_tool"]).find_map(|name| {
        class.members.iter().find(|slot| slot.target.name() == Some(name) && slot.value.function().is_some())
    })?;
    let own =
        |names: &str| names.split(' ').find_map(|name| project.member(&Binding::Instance(at), name).at());
    let is_named_so = |name: &str| name.ends_with("Tool") || name.ends_with("ToolHandler");
    if !is_named_so(&class.name)
        && !class.bases.iter().any(|base| base.last_name().contains("Tool"))
        && (own("description").is_none() || own(SCHEMA).is_none())
    {
        return None;
    }
    let mut tool = Tool::new(project, own("name").unwrap_or(at));
    tool.describe(project, own("description"));
    tool.parameters = own(SCHEMA).map(|schema| parameters(project, schema)).unwrap_or_default();
    let handler = at.to(&method.value);
    Some(Tool { handler: Some((handler, ArgStyle::Record)), ..tool })
}
