//! The plan: who asks, which tools may be called, and who may see and do what.

mod draft;

use mcpwarrant_document::limits;
use mcpwarrant_document::text::shorten;
use mcpwarrant_redact::secret::{self, Context};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use toml::Spanned;

pub use draft::{Proposal, Standing, draft, record};

const VERSION: u64 = 1;
/// Stands for all that a list of visible things leaves out.
pub(crate) const THE_REST: &str = "*";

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
    /// Filled in from its login or its variable.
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

/// A mistake, at this byte of the file.
#[derive(Debug)]
pub struct Mistake(pub usize, pub String);

impl Plan {
    pub fn parse(text: &str) -> Result<Self, Mistake> {
        #[derive(Deserialize)]
        struct Header {
            version: Option<Spanned<u64>>,
        }
        let mistake = |error: toml::de::Error| {
            Mistake(
                error.span().unwrap_or_default().start,
                shorten(error.message().trim_end(), 400).into_owned(),
            )
        };
        limits::check_toml_or_yaml(text).map_err(|why| Mistake(0, format!("it is {why}")))?;
        let version = toml::from_str::<Header>(text).map_err(mistake)?.version;
        if let Some(newer) = version.filter(|version| *version.get_ref() > VERSION) {
            let what = format!(
                "it has format version {newer}, and this mcpwarrant reads up to {VERSION}: upgrade mcpwarrant"
            );
            return Err(Mistake(newer.span().start, what));
        }
        let plan: Self = toml::from_str(text).map_err(mistake)?;
        once_each(plan.actors.iter().map(|actor| &actor.name))?;
        once_each(plan.tools.iter().map(|tool| &tool.name))?;
        let first = plan.first_of(Kind::User).map(Actor::name);
        plan.actors.iter().try_for_each(|actor| actor.check(first == Some(actor.name())))?;
        Ok(plan)
    }

    /// A call that should be denied is made all the same, so it needs the same permission.
    pub fn check_calls(&self) -> Result<(), Mistake> {
        let mut calls =
            self.actors.iter().flat_map(|actor| actor.allowed_calls.iter().chain(&actor.denied_calls));
        calls.find(|call| self.marking(call.get_ref().tool()).is_none()).map_or(Ok(()), |call| {
            let tool = shorten(call.get_ref().tool(), 80);
            Err(Mistake(
                call.span().start,
                format!("this rule would call `{tool}`, which is not marked `safe = true`"),
            ))
        })
    }

    pub fn mark_safe(&mut self, name: &str) {
        match self.tools.iter_mut().find(|tool| tool.name.get_ref() == name) {
            Some(tool) => tool.safe = true,
            None => self.tools.push(Marking { name: unplaced(name), safe: true, arguments: Map::new() }),
        }
    }

    pub fn safe_tools(&self) -> impl Iterator<Item = &str> {
        self.tools.iter().filter(|tool| tool.safe).map(|tool| &**tool.name.get_ref())
    }

    /// `None` unless a person has marked it safe.
    pub(crate) fn marking(&self, name: &str) -> Option<&Marking> {
        self.tools.iter().find(|tool| tool.safe && tool.name.get_ref() == name)
    }

    pub fn first_of(&self, kind: Kind) -> Option<&Actor> {
        self.actors.iter().find(|actor| actor.kind() == kind)
    }
}

fn unplaced(name: &str) -> Spanned<String> {
    Spanned::new(0..0, name.to_owned())
}

fn once_each<'a>(mut names: impl Iterator<Item = &'a Spanned<String>>) -> Result<(), Mistake> {
    let mut seen = std::collections::HashSet::new();
    let twice = names.find(|name| !seen.insert(name.get_ref()));
    twice.map_or(Ok(()), |name| {
        Err(Mistake(name.span().start, format!("`{}` is here twice", shorten(name.get_ref(), 80))))
    })
}

impl Actor {
    /// One that flags stand for.
    pub fn named(name: &str, login: Option<String>, token_env: Option<String>) -> Self {
        let (tenant, markers, allowed_calls, denied_calls, token) = Default::default();
        let [
            visible_tools,
            hidden_tools,
            visible_resources,
            hidden_resources,
            visible_prompts,
            hidden_prompts,
        ] = Default::default();
        Self {
            name: unplaced(name),
            login,
            token_env,
            tenant,
            markers,
            visible_tools,
            hidden_tools,
            visible_resources,
            hidden_resources,
            visible_prompts,
            hidden_prompts,
            allowed_calls,
            denied_calls,
            token,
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

    /// For each kind of thing: its noun, the visible ones, and the hidden ones.
    pub(crate) fn views(&self) -> [(&'static str, &Names, &Names); 3] {
        [
            ("tool", &self.visible_tools, &self.hidden_tools),
            ("resource", &self.visible_resources, &self.hidden_resources),
            ("prompt", &self.visible_prompts, &self.hidden_prompts),
        ]
    }

    /// The first user may go by the credentials that the server's entry has.
    fn check(&self, is_first_user: bool) -> Result<(), Mistake> {
        let is_variable = |name: &String| {
            name.len() <= 64
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
                && secret::find(name, Context::Prose).is_empty()
        };
        let sources = usize::from(self.login.is_some()) + usize::from(self.token_env.is_some());
        let what = match (self.kind(), sources) {
            _ if !self.token_env.iter().all(is_variable) => {
                "has a `token-env` that is no variable's name: a plan never holds a token"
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
            return Err(Mistake(
                self.name.span().start,
                format!("the actor `{}` {what}", shorten(self.name(), 80)),
            ));
        }
        for (_, visible, hidden) in self.views() {
            if let Some(rest) = visible.iter().find(|name| name.get_ref() == THE_REST) {
                return Err(Mistake(rest.span().start, "`*` can stand only among what is hidden".to_owned()));
            }
            once_each(visible.iter().chain(hidden))?;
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
