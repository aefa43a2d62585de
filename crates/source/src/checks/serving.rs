//! Checks how an HTTP server listens and authenticates. Most findings say that a safeguard appears nowhere in the code.

use mcpwarrant_model::{Confidence, Finding, Package, Severity};
use mcpwarrant_syntax::{Expr, Kind, Language, Operator};

use super::code_finding;
use crate::flow::Listener;
use crate::project::{Node, Project, Site};
use crate::{has_word, rules};

/// The first release of each SDK that checks `Host` by itself on a local address.
const GUARDED_SINCE: [(Language, &str, [u32; 2]); 3] = [
    (Language::Python, "mcp", [1, 23]),
    (Language::Go, "github.com/modelcontextprotocol/go-sdk", [1, 4]),
    (Language::Rust, "rmcp", [1, 4]),
];
const AUDIENCE_CHECKS: &str = "audience aud expectedResource validate_token_resource checkResourceAllowed WithAudience VerifyAudience GetAudience Audience ClientID";
const QUERY_TOKENS: &str = "access_token accessToken token api_key apiKey apikey auth_token authToken";

/// What the whole project shows about its transports and safeguards.
#[derive(Default)]
pub(crate) struct Observed<'a> {
    /// Each HTTP transport, and whether it is one that does not check the origin by itself.
    transports: Vec<(Site<'a>, bool)>,
    /// Whether the Python code uses the `fastmcp` package, which makes no such check.
    uses_fastmcp: bool,
    authenticates: bool,
    checks_origin: bool,
    /// The functions that read `Origin` or `Host` and have been looked at.
    judged: foldhash::HashSet<(usize, Option<usize>, usize)>,
    origin_check_off: Option<Site<'a>>,
    checks_audience: bool,
    verifiers: Vec<(Site<'a>, bool)>,
    query_tokens: Vec<Site<'a>>,
    cookie: Option<Site<'a>>,
    code_flow: Option<Site<'a>>,
    has_pkce: bool,
}

/// Returns the key that `expr` reads and the object that it reads from, as in `headers.get("origin")`.
fn look_up(expr: &Expr) -> Option<(&str, &Expr)> {
    match expr.call() {
        Some((callee, [key, ..])) if has_word("get Get header", callee.last_name()) => {
            Some((key.text()?, callee.owner()?))
        }
        Some(_) => None,
        None => Some((expr.last_name(), expr.owner()?)),
    }
}

fn is_of_request(holder: &Expr, names: &str) -> bool {
    let holder = holder.callee();
    let is_request = |expr: &Expr| has_word("req request r ctx c URL", expr.last_name());
    (has_word(names, holder.last_name()) && holder.owner().is_some_and(is_request))
        || (names.contains("headers") && is_request(holder))
}

impl<'a> Observed<'a> {
    fn note(&mut self, project: &Project<'a>, Node { at, scope, is_conditional }: Node<'a>) {
        let library = project.unit(at).library;
        if let Some((key, holder)) = look_up(at.expr) {
            let is_header = |names: &str| {
                key.len() < 20
                    && names.split(' ').any(|name| name.eq_ignore_ascii_case(key))
                    && (is_of_request(holder, "headers Header") || holder.last_name() == "headers")
            };
            self.authenticates |= is_header("authorization x-api-key x-mcp-auth x-auth-token");
            if !self.checks_origin
                && is_header("origin host")
                && self.judged.insert((at.file, scope, key.len()))
            {
                self.checks_origin = refuses_by(project, at, key);
            }
            if has_word(QUERY_TOKENS, key) && is_of_request(holder, "query query_params args Query") {
                self.query_tokens.push(at);
            }
            if has_word("cookies signedCookies Cookie", key) && is_of_request(holder, "headers") {
                self.cookie.get_or_insert(at);
            }
            self.checks_audience |= has_word(AUDIENCE_CHECKS, key);
            self.authenticates |= has_word(library.authentication, key);
        }
        for (key, value) in at.expr.pairs() {
            let is_off = matches!(value.kind, Kind::Bool(false));
            self.checks_origin |= has_word(library.origin_checks, key) && !is_off;
            self.checks_audience |= has_word(AUDIENCE_CHECKS, key) && !is_off && !value.is_nothing();
            self.authenticates |= has_word(library.authentication, key)
                || (key == "auth" && has_word("FastMCP MCPServer", at.expr.callee().last_name()));
            self.has_pkce |= key.starts_with("code_challenge") || key.starts_with("codeChallenge");
            self.code_flow = self
                .code_flow
                .or((key == "response_type" && value.text() == Some("code")).then_some(at.to(value)));
            let turns_off = (has_word("enable_dns_rebinding_protection enableDnsRebindingProtection", key)
                && is_off)
                || (key == "DisableLocalhostProtection" && matches!(value.kind, Kind::Bool(true)));
            self.origin_check_off =
                self.origin_check_off.or((turns_off && !is_conditional).then_some(at.to(value)));
            if has_word("verify_aud verify_signature", key) && is_off && is_named_for_verifying(project, at) {
                self.verifiers.push((at, true));
            }
        }
        if let Some(text) = at.expr.text().filter(|text| text.len() < 2_000) {
            self.has_pkce |= text.contains("code_challenge");
            self.code_flow = self.code_flow.or(text.contains("response_type=code").then_some(at));
        }
        if let Some((callee, arguments)) = at.expr.call() {
            self.call(project, at, callee, arguments);
        }
    }

    fn call(&mut self, project: &Project<'a>, at: Site<'a>, callee: &'a Expr, arguments: &'a [Expr]) {
        let (name, holder, library) = (callee.last_name(), callee.owner_name(), project.unit(at).library);
        let kind = at
            .field("transport")
            .or(arguments.first().map(|first| at.to(first)).filter(|_| name == "run"))
            .and_then(|kind| kind.expr.text());
        // A minifier renames what it imports.
        let imported = callee
            .name()
            .and_then(|name| project.unit(at).declared.get(name))
            .filter(|value| crate::project::is_import(value));
        let name = imported
            .map(|value| value.last_name())
            .filter(|name| !name.is_empty() && *name != "default")
            .unwrap_or(name);
        let is_chosen = at.field("transport").is_some_and(|kind| kind.expr.text().is_none())
            && at.field("host port").is_some();
        if let Some(transport) =
            [name, holder].into_iter().find(|name| has_word(library.http_transports, name))
        {
            self.transports.push((at, has_word(library.unguarded_transports, transport)));
        } else if name.starts_with("run")
            && (is_chosen || kind.is_some_and(|kind| has_word("http sse streamable-http", kind)))
        {
            self.transports.push((at, self.uses_fastmcp));
        }
        self.checks_origin |= has_word(library.origin_checks, name);
        self.checks_audience |= has_word(AUDIENCE_CHECKS, name);
        let names_auth = |expr: &Expr| {
            expr.last_name().to_lowercase().starts_with("auth") || expr.last_name().contains("Auth")
        };
        self.authenticates |= has_word(library.authentication, name)
            || (has_word("use Use", name) && arguments.iter().any(|argument| argument.has(&names_auth)));
        self.has_pkce |= name.contains("Challenge")
            || name.contains("CodeVerifier")
            || name.to_lowercase().contains("pkce");
        let asks_for_code = has_word("generateAuthUrl AuthCodeURL", name)
            || matches!(arguments, [key, value] if key.text() == Some("response_type") && value.text() == Some("code"));
        self.code_flow = self.code_flow.or(asks_for_code.then_some(at));

        let is_jwt = has_word("jwt jsonwebtoken", holder) && (name == "verify" || name.starts_with("Parse"))
            || has_word("jwtVerify JWTVerifier", name);
        self.verifiers
            .extend((is_jwt || has_word("requireBearerAuth AuthSettings", name)).then_some((at, is_jwt)));
    }
}

/// Returns whether the function that reads the header `key` at `at` uses it to refuse requests.
fn refuses_by<'a>(project: &Project<'a>, at: Site<'a>, key: &str) -> bool {
    let Some(scope) = project.unit(at).scope_of(at.expr) else { return false };
    let mentions = |expr: &Expr, word: &str| {
        expr.has(&|inner| inner.text().unwrap_or(inner.last_name()).to_lowercase().contains(word))
    };
    let is_host = |side: &Expr| {
        mentions(side, "host")
            && !mentions(side, "origin")
            && !side.has(&|inner| inner.text().is_some_and(|text| text.contains("localhost")))
    };
    // Under DNS rebinding both headers have the attacker's name, so comparing them checks nothing.
    let is_futile = |inner: &Expr| matches!(&inner.kind, Kind::Binary(Operator::Equal, sides) if sides.iter().any(is_host) && sides.iter().any(|side| mentions(side, "origin")));
    // `http://localhost.evil.test` also starts with `http://localhost`.
    let is_loose = |inner: &Expr| {
        let Some((callee, arguments)) = inner.call() else { return false };
        let is_open = |text: &str| text.ends_with("localhost") || text.ends_with("127.0.0.1");
        has_word("startsWith startswith HasPrefix starts_with includes Contains", callee.last_name())
            && arguments.iter().filter_map(Expr::text).any(is_open)
    };
    let refuses = |inner: &Expr| {
        matches!(inner.kind, Kind::Number(Some(400 | 403 | 421)))
            || ["Forbidden", "FORBIDDEN", "Misdirected"].iter().any(|word| inner.last_name().contains(word))
    };
    let name = scope.name.to_lowercase();
    let is_predicate = name.contains(&key.to_lowercase())
        && ["valid", "allow", "check", "is"].iter().any(|word| name.contains(word));
    let body = &scope.function.body;
    let knows_names = mentions(body, "localhost") || mentions(body, "allow") || mentions(body, "loopback");
    (is_predicate || body.has(&refuses))
        && !body.has(&is_loose)
        && (knows_names || (key.eq_ignore_ascii_case("origin") && !body.has(&is_futile)))
}

/// Returns whether the project pins a release of its SDK that does not check `Host` yet.
fn has_unguarded_sdk(language: Language, dependencies: &[Package]) -> bool {
    let is_older = |package: &Package, since: [u32; 2]| {
        let parts = package
            .version
            .iter()
            .flat_map(|version| version.split('.'))
            .take(2)
            .map(|part| part.parse().unwrap_or(u32::MAX));
        parts.lt(since)
    };
    let mut sdks = GUARDED_SINCE.into_iter().filter(|(own, ..)| *own == language);
    sdks.any(|(_, name, since)| {
        dependencies.iter().any(|package| package.name == name && is_older(package, since))
    })
}

fn is_named_for_verifying<'a>(project: &Project<'a>, at: Site<'a>) -> bool {
    ["verif", "valid", "auth"].iter().any(|word| project.function_name(at).to_lowercase().contains(word))
}

pub(crate) fn observe<'a>(project: &Project<'a>) -> Observed<'a> {
    let is_fastmcp = |value: &&Expr| {
        value
            .owner()
            .is_some_and(|module| matches!(&module.kind, Kind::Import(name) if name.starts_with("fastmcp")))
    };
    let mut python = project.units.iter().filter(|unit| unit.language == Language::Python);
    let mut observed = Observed {
        uses_fastmcp: python.any(|unit| unit.declared.values().any(is_fastmcp)),
        ..Observed::default()
    };
    project.nodes().for_each(|node| observed.note(project, node));
    observed
}

pub(crate) fn findings<'a>(
    project: &Project<'a>,
    observed: &Observed<'a>,
    listeners: &[Listener<'a>],
    dependencies: &[Package],
) -> Vec<Finding> {
    let unsure = |finding: Finding| Finding { confidence: Confidence::Medium, ..finding };
    let mut findings = Vec::new();
    findings.extend(observed.code_flow.filter(|_| !observed.has_pkce).map(|at| {
        code_finding(&rules::PKCE, project, at, "asks for an authorization code with no PKCE challenge")
    }));
    if observed.transports.is_empty() {
        return findings;
    }
    let is_guarded = observed.authenticates || observed.cookie.is_some() || !observed.query_tokens.is_empty();
    // A listener in a file without a transport may serve only a login callback or metrics.
    let serves = |at: &Site<'a>| {
        project.unit(*at).language == Language::Python
            || observed.transports.iter().any(|(transport, _)| transport.file == at.file)
    };
    let open = Vec::from_iter(
        listeners.iter().filter(|listener| listener.is_open).map(|listener| listener.at).filter(serves),
    );
    for at in open.iter().filter(|_| !is_guarded) {
        let what = "listens on all interfaces, and nothing asks a caller for a token";
        findings.push(code_finding(&rules::OPEN, project, *at, what));
    }

    // The Python SDK only checks `Host` on a local address.
    let is_unguarded = |(at, is_known): &&(Site<'a>, bool)| {
        let language = project.unit(*at).language;
        *is_known
            || has_unguarded_sdk(language, dependencies)
            || (language == Language::Python && !open.is_empty())
    };
    let unguarded = observed.transports.iter().find(is_unguarded).filter(|_| !observed.checks_origin);
    let unchecked = observed.origin_check_off.or(unguarded.map(|(at, _)| *at));
    findings.extend(unchecked.map(|at| {
        code_finding(&rules::ORIGIN, project, at, "serves HTTP with no check of `Origin` or `Host`")
            .severity(if observed.authenticates { Severity::Low } else { Severity::Medium })
    }));
    for at in &observed.query_tokens {
        findings.push(code_finding(&rules::QUERY_TOKEN, project, *at, "reads a token from the query"));
    }
    if let Some(at) = observed.cookie.filter(|_| !observed.authenticates) {
        let what = "lets callers in by a cookie, and never reads `Authorization`";
        findings.push(unsure(code_finding(&rules::COOKIES, project, at, what)));
    }
    let verifier =
        observed.verifiers.iter().min_by_key(|(_, is_jwt)| !is_jwt).filter(|_| !observed.checks_audience);
    findings.extend(verifier.map(|(at, is_jwt)| {
        let finding =
            code_finding(&rules::AUDIENCE, project, *at, "accepts a token, and nothing checks its audience");
        // The SDKs accept any verifier, and one from a library may check the audience where we cannot see it.
        if *is_jwt { finding } else { unsure(finding.severity(Severity::Medium)) }
    }));
    findings
}
