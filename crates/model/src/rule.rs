//! Describes a rule apart from its check: its id, its page, and how its findings affect a decision.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Power, Severity};

#[derive(Debug, PartialEq, Eq)]
pub struct RuleInfo {
    pub id: RuleId,
    pub family: Family,
    /// The related entries of the OWASP MCP Top 10.
    pub owasp: &'static [&'static str],
    /// The default severity. A finding may override it.
    pub severity: Severity,
    /// The title of the rule.
    pub summary: &'static str,
    /// The harm, as a report shows it after `why:`.
    pub why: &'static str,
    /// The default fix. A finding may give a more specific one.
    pub fix: &'static str,
    pub meaning: Meaning,
    /// The page that `explain` prints, in Markdown.
    pub page: &'static str,
}

/// The name of a rule, such as `unpinned-source`. Users write it in policies, so it never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline, description = "")]
pub struct RuleId(&'static str);

/// A rule has a constant here only if code in another crate has to single it out.
impl RuleId {
    pub const APPROVAL_LAPSED: Self = Self("approval-lapsed");
    pub const CATALOG_DRIFT: Self = Self("catalog-drift");
    pub const COMMAND_INJECTION: Self = Self("command-injection");
    pub const CONTEXT_HARVESTING: Self = Self("context-harvesting");
    pub const DECOY_READ: Self = Self("decoy-read");
    pub const DENIED_SERVER: Self = Self("denied-server");
    pub const ERROR_DISCLOSURE: Self = Self("error-disclosure");
    pub const EXTENSION_DRIFT: Self = Self("extension-drift");
    pub const EXTENSION_NOT_PINNED: Self = Self("extension-not-pinned");
    pub const IDENTITY_CROSSOVER: Self = Self("identity-crossover");
    pub const LAUNCH_DRIFT: Self = Self("launch-drift");
    pub const LETHAL_TRIFECTA: Self = Self("lethal-trifecta");
    pub const MALICIOUS_PACKAGE: Self = Self("malicious-package");
    pub const PATH_TRAVERSAL: Self = Self("path-traversal");
    pub const PKCE_ABSENT: Self = Self("pkce-absent");
    pub const PKCE_ADVERTISED: Self = Self("pkce-advertised");
    pub const QUERY_INJECTION: Self = Self("query-injection");
    pub const SCOPE_DRIFT: Self = Self("scope-drift");
    pub const SERVER_NOT_PINNED: Self = Self("server-not-pinned");
    pub const STALE_EXCEPTION: Self = Self("stale-exception");
    pub const STEERABLE_WRITE: Self = Self("steerable-write");
    pub const TENANT_ARGUMENT: Self = Self("tenant-argument");
    pub const TOKEN_AUDIENCE: Self = Self("token-audience");
    pub const TOKEN_IN_QUERY: Self = Self("token-in-query");
    pub const TOKEN_INVALID: Self = Self("token-invalid");
    pub const TOKEN_MISSING: Self = Self("token-missing");
    pub const TOKEN_PASSTHROUGH: Self = Self("token-passthrough");
    pub const UNRESTRICTED_QUERY: Self = Self("unrestricted-query");

    pub const fn new(id: &'static str) -> Self {
        Self(id)
    }

    /// Whether the rule reports a difference from the lockfile.
    pub fn is_drift(self) -> bool {
        matches!(self, Self::CATALOG_DRIFT | Self::LAUNCH_DRIFT | Self::SCOPE_DRIFT | Self::EXTENSION_DRIFT)
    }

    pub fn as_str(self) -> &'static str {
        self.0
    }
}

impl AsRef<str> for RuleId {
    fn as_ref(&self) -> &str {
        self.0
    }
}

impl fmt::Display for RuleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0)
    }
}

/// A group of related rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Family {
    pub code: &'static str,
    pub name: &'static str,
}

impl Family {
    pub const POISONING: Self = Self { code: "MCP001", name: "Tool poisoning" };
    pub const RUG_PULLS: Self = Self { code: "MCP002", name: "Rug pulls" };
    pub const SHADOWING: Self = Self { code: "MCP003", name: "Tool shadowing" };
    pub const SCOPE: Self = Self { code: "MCP004", name: "Excessive scope" };
    pub const TRIFECTA: Self = Self { code: "MCP005", name: "Lethal trifecta" };
    pub const SECRETS: Self = Self { code: "MCP006", name: "Secrets exposure" };
    pub const KNOWN_BAD: Self = Self { code: "MCP007", name: "Known-bad servers" };
    pub const UNPINNED: Self = Self { code: "MCP008", name: "Unpinned sources" };
    pub const BOUNDARIES: Self = Self { code: "MCP009", name: "Broken boundaries" };
    pub const IMPLEMENTATION: Self = Self { code: "MCP010", name: "Unsafe implementation" };
    pub const UPKEEP: Self = Self { code: "MCP011", name: "Upkeep" };
    pub const EXTENSIONS: Self = Self { code: "MCP012", name: "Agent extensions" };
}

/// What a rule needs in order to run, and what its findings mean for other commands.
///
/// Start from one of the constants, and add only what applies. With nothing added, a high finding blocks the server
/// in a review, and a medium one asks for a fix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Meaning {
    pub needs: Needs,
    /// The row of the review's decision table (see `docs/review.md`) that applies to findings of at least this severity.
    pub row: Option<(Row, Severity)>,
    /// The item of the review's checklist that a finding fails.
    pub requirement: Option<Requirement>,
    /// A finding of at least this severity means that a definition attacks the model, so `pin` refuses the server.
    pub poisons_from: Option<Severity>,
    /// A finding no longer applies once the tools with these powers are hidden.
    pub powers: &'static [Power],
    /// Whether the rule compares a server with the lockfile or the policy. A review ignores such findings.
    pub is_about_records: bool,
    /// Whether the rule is about the protocol revision or the protocol features that a server uses.
    pub is_about_protocol: bool,
}

impl Meaning {
    /// For a rule that needs only a server's entry in a config. The next three differ from it only in [`Needs`].
    pub const ENTRY: Self = Self {
        needs: Needs::Entry,
        row: None,
        requirement: None,
        poisons_from: None,
        powers: &[],
        is_about_records: false,
        is_about_protocol: false,
    };
    pub const CATALOG: Self = Self { needs: Needs::Catalog, ..Self::ENTRY };
    pub const CODE: Self = Self { needs: Needs::Code, ..Self::ENTRY };
    pub const REQUESTED: Self = Self { needs: Needs::Request, ..Self::ENTRY };

    pub const fn decides(self, row: Row, least: Severity) -> Self {
        Self { row: Some((row, least)), ..self }
    }

    pub const fn fails(self, requirement: Requirement) -> Self {
        Self { requirement: Some(requirement), ..self }
    }

    pub const fn poisons_from(self, least: Severity) -> Self {
        Self { poisons_from: Some(least), ..self }
    }

    pub const fn about_tools(self, powers: &'static [Power]) -> Self {
        Self { powers, ..self }
    }

    pub const fn about_records(self) -> Self {
        Self { is_about_records: true, ..self }
    }

    pub const fn about_protocol(self) -> Self {
        Self { is_about_protocol: true, ..self }
    }
}

/// The input that a rule needs. If a run lacks that input, an unused exception for the rule is not reported as stale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    /// The server's entry in a config.
    Entry,
    /// The server's tools, listed live or saved.
    Catalog,
    /// The server's code.
    Code,
    /// A probe or a model's opinion. Both run only on request.
    Request,
}

/// An item of the review's checklist that findings can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Requirement {
    ExactVersion,
    NoAdvisory,
    AsPinned,
    NoWrittenSecret,
    OwnCredentialsOnly,
    ValidToken,
    OwnAudience,
    TokenNotPassedOn,
    Pkce,
    TenantsApart,
    /// Its definitions give the model no improper instructions.
    NoImproperOrders,
    /// No tool runs arbitrary commands or queries.
    NoFreeCommands,
    NoInjection,
    /// The client asks the user before it calls a tool.
    ClientAsks,
    /// No tool opens arbitrary URLs.
    NoFreeFetch,
    Encrypted,
    /// It contacts no host before a tool is called.
    NoEarlyContact,
    CleanLogs,
    CleanErrors,
}

/// A row of the review's decision table. The first row that applies gives the decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Row {
    ImproperOrders,
    BrokenAuthorization,
    SharedCredential,
    OtherHarm,
    TenantArgument,
    UnboundedTool,
    UnknownTools,
    BroadScopes,
    UnboundedWrites,
    BoundedFindings,
    MissingEvidence,
    OnlyReads,
}
