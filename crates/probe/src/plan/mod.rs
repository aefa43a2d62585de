//! Parses the plan: a file that names the actors, the tools that are safe to call, and what each actor may see and do.

mod draft;

use mcpwarrant_document::limits;
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::Part;
use mcpwarrant_redact::secret::{self, Context};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use toml::Spanned;

pub use draft::{Proposal, Standing, draft, record};

const VERSION: u64 = 1;
/// In a `hidden-` list, this stands for everything that the `visible-` list leaves out.
pub(crate) const WILDCARD: &str = "*";

/// Who asks a server, which of its tools may be called, and who may see and do what.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[schemars(title = "mcpwarrant probe plan")]
pub struct Plan {
    /// The format of this file. It is 1 if left out.
    #[schemars(range(min = 1, max = 1))]
    #[expect(dead_code, reason = "it is checked before the rest is read")]
    version: Option<std::num::NonZeroU64>,
    /// Identifiers of objects that every user may see, and tools that return only such objects.
    #[serde(default)]
    pub shared: Vec<String>,
    #[serde(default, rename = "actor")]
    pub actors: Vec<Actor>,
    #[serde(default, rename = "tool")]
    pub(crate) tools: Vec<Marking>,
}

type Names = Vec<Spanned<String>>;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Actor {
    /// `anonymous` sends no token, and `invalid` a made-up one. `expired` and `narrow` hold such tokens.
    #[schemars(with = "String")]
    name: Spanned<String>,
    /// The name that was given to `mcpwarrant login --as`.
    pub login: Option<String>,
    /// The variable that holds its token.
    pub token_env: Option<String>,
    /// The identifier of its tenant. Two actors of one tenant are not tried against each other.
    pub(crate) tenant: Option<String>,
    /// Text that only this actor's data holds.
    #[serde(default)]
    pub(crate) markers: Vec<String>,
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub(crate) visible_tools: Names,
    /// `*` stands for all that are not named as visible.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub(crate) hidden_tools: Names,
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub(crate) visible_resources: Names,
    /// Each is neither listed nor readable.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub(crate) hidden_resources: Names,
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub(crate) visible_prompts: Names,
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub(crate) hidden_prompts: Names,
    #[serde(default)]
    #[schemars(with = "Vec<Call>")]
    pub(crate) allowed_calls: Vec<Spanned<Call>>,
    #[serde(default)]
    #[schemars(with = "Vec<Call>")]
    pub(crate) denied_calls: Vec<Spanned<Call>>,
    /// The token, which is read from the actor's login or variable after parsing.
    #[serde(skip)]
    pub token: Option<String>,
}

/// A safe tool, whose arguments are worked out unless they are given.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a call is a tool's name, or `{ tool = NAME, arguments = { ... } }`"
)]
pub(crate) enum Call {
    Named(String),
    Exact { tool: String, arguments: Map<String, Value> },
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Marking {
    #[schemars(with = "String")]
    name: Spanned<String>,
    /// Whether it may be called, with any arguments and as any actor.
    #[serde(default)]
    safe: bool,
    /// Valid arguments, where they cannot be learned from other results.
    #[serde(default)]
    pub arguments: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    User,
    Anonymous,
    Invalid,
    Expired,
    Narrow,
}

/// A mistake in the plan: its byte offset, and a message.
#[derive(Debug)]
pub struct PlanError(pub usize, pub String);

impl Plan {
    pub fn parse(text: &str) -> Result<Self, PlanError> {
        #[derive(Deserialize)]
        struct Header {
            version: Option<Spanned<u64>>,
        }
        let mistake = |error: toml::de::Error| {
            let message = shorten(error.message().trim_end(), 400);
            PlanError(error.span().unwrap_or_default().start, message.into_owned())
        };
        limits::check_toml_or_yaml(text).map_err(|why| PlanError(0, format!("it is {why}")))?;
        let version = toml::from_str::<Header>(text).map_err(mistake)?.version;
        if let Some(newer) = version.filter(|version| *version.get_ref() > VERSION) {
            let what = format!(
                "it has format version {newer}, and this mcpwarrant reads up to {VERSION}: upgrade mcpwarrant"
            );
            return Err(PlanError(newer.span().start, what));
        }
        let plan: Self = toml::from_str(text).map_err(mistake)?;
        check_unique(plan.actors.iter().map(|actor| &actor.name))?;
        check_unique(plan.tools.iter().map(|tool| &tool.name))?;
        let first = plan.first_of(Kind::User).map(Actor::name);
        plan.actors.iter().try_for_each(|actor| actor.check(first == Some(actor.name())))?;
        Ok(plan)
    }

    /// Checks that each tool in a rule is marked safe. A call that should be denied is still made, so it needs that
    /// too.
    pub fn check_calls(&self) -> Result<(), PlanError> {
        let mut calls =
            self.actors.iter().flat_map(|actor| actor.allowed_calls.iter().chain(&actor.denied_calls));
        let Some(call) = calls.find(|call| self.marking(call.get_ref().tool()).is_none()) else {
            return Ok(());
        };
        let tool = shorten(call.get_ref().tool(), 80);
        let message = format!("this rule would call `{tool}`, which is not marked `safe = true`");
        Err(PlanError(call.span().start, message))
    }

    pub fn mark_safe(&mut self, name: &str) {
        match self.tools.iter_mut().find(|tool| tool.name.get_ref() == name) {
            Some(tool) => tool.safe = true,
            None => self.tools.push(Marking { name: without_span(name), safe: true, arguments: Map::new() }),
        }
    }

    pub fn safe_tools(&self) -> impl Iterator<Item = &str> {
        self.tools.iter().filter(|tool| tool.safe).map(|tool| &**tool.name.get_ref())
    }

    /// Returns the entry of a tool, if the user has marked it safe.
    pub(crate) fn marking(&self, name: &str) -> Option<&Marking> {
        self.tools.iter().find(|tool| tool.safe && tool.name.get_ref() == name)
    }

    /// Returns the first user, and the next one that is not known to be in the same tenant.
    pub(crate) fn users(&self) -> Vec<&Actor> {
        let mut users = self.actors.iter().filter(|actor| actor.kind() == Kind::User);
        let Some(first) = users.next() else { return Vec::new() };
        let other = users.find(|actor| actor.tenant.is_none() || actor.tenant != first.tenant);
        [first].into_iter().chain(other).collect()
    }

    pub fn first_of(&self, kind: Kind) -> Option<&Actor> {
        self.actors.iter().find(|actor| actor.kind() == kind)
    }
}

fn without_span(name: &str) -> Spanned<String> {
    Spanned::new(0..0, name.to_owned())
}

fn check_unique<'a>(mut names: impl Iterator<Item = &'a Spanned<String>>) -> Result<(), PlanError> {
    let mut seen = std::collections::HashSet::new();
    let twice = names.find(|name| !seen.insert(name.get_ref()));
    twice.map_or(Ok(()), |name| {
        Err(PlanError(name.span().start, format!("`{}` is here twice", shorten(name.get_ref(), 80))))
    })
}

impl Actor {
    /// Makes an actor that comes from command-line flags and not from a file.
    pub fn named(name: &str, login: Option<String>, token_env: Option<String>) -> Self {
        Self {
            name: without_span(name),
            login,
            token_env,
            tenant: None,
            markers: Vec::new(),
            visible_tools: Vec::new(),
            hidden_tools: Vec::new(),
            visible_resources: Vec::new(),
            hidden_resources: Vec::new(),
            visible_prompts: Vec::new(),
            hidden_prompts: Vec::new(),
            allowed_calls: Vec::new(),
            denied_calls: Vec::new(),
            token: None,
        }
    }

    pub fn name(&self) -> &str {
        self.name.get_ref()
    }

    pub fn kind(&self) -> Kind {
        match self.name() {
            "anonymous" => Kind::Anonymous,
            "invalid" => Kind::Invalid,
            "expired" => Kind::Expired,
            "narrow" => Kind::Narrow,
            _ => Kind::User,
        }
    }

    /// Returns the visible and the hidden names of tools, resources and prompts.
    pub(crate) fn views(&self) -> [(Part, &Names, &Names); 3] {
        [
            (Part::Tool, &self.visible_tools, &self.hidden_tools),
            (Part::Resource, &self.visible_resources, &self.hidden_resources),
            (Part::Prompt, &self.visible_prompts, &self.hidden_prompts),
        ]
    }

    /// Validates the actor. Only the first user may fall back on the credentials of the server's entry.
    fn check(&self, is_first_user: bool) -> Result<(), PlanError> {
        let is_variable = |name: &String| {
            name.len() <= 64
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
                && secret::find(name, Context::Prose).is_empty()
        };
        let sources = usize::from(self.login.is_some()) + usize::from(self.token_env.is_some());
        let what = match (self.kind(), sources) {
            _ if !self.token_env.iter().all(is_variable) => {
                "has a `token-env` that is not a variable name: a plan never holds a token"
            }
            _ if self.markers.iter().chain(&self.tenant).any(|text| text.trim().is_empty()) => {
                "has an empty marker or tenant"
            }
            (Kind::Anonymous | Kind::Invalid, 1..) => "takes no `login` or `token-env`",
            (Kind::Expired, _) if self.login.is_some() => {
                "needs a `token-env`, since a login would be renewed"
            }
            (Kind::Anonymous | Kind::Invalid, 0) | (_, 1) => "",
            (Kind::User, 0) if is_first_user => "",
            _ => "needs either a `login` or a `token-env`",
        };
        if !what.is_empty() {
            let message = format!("the actor `{}` {what}", shorten(self.name(), 80));
            return Err(PlanError(self.name.span().start, message));
        }
        for (_, visible, hidden) in self.views() {
            if let Some(rest) = visible.iter().find(|name| name.get_ref() == WILDCARD) {
                return Err(PlanError(
                    rest.span().start,
                    "`*` is allowed only in a `hidden-` list".to_owned(),
                ));
            }
            check_unique(visible.iter().chain(hidden))?;
        }
        Ok(())
    }
}

impl Call {
    pub(crate) fn tool(&self) -> &str {
        let (Self::Named(tool) | Self::Exact { tool, .. }) = self;
        tool
    }
}

pub fn schema() -> Value {
    // TOML editors read this draft.
    schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<Plan>().to_value()
}
