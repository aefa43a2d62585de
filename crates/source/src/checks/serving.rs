//! Checks how an HTTP server listens and authenticates. Most findings say that a safeguard appears nowhere in the code.

use mcpwarrant_model::{Confidence, Finding, Severity};

use super::code_finding;
use crate::project::Project;
use crate::rules;
use crate::scopes::{ExprRef, Node};
use crate::syntax::{Expr, Kind};
use crate::words::has_word;

const HTTP_TRANSPORTS: &str = "StreamableHTTPServerTransport NodeStreamableHTTPServerTransport WebStandardStreamableHTTPServerTransport SSEServerTransport \
    createMcpHandler StreamableHTTPSessionManager SseServerTransport streamable_http_app sse_app http_app run_streamable_http_async run_sse_async \
    NewStreamableHTTPHandler NewSSEHandler NewStreamableHTTPServer NewSSEServer";
/// These transports do not check the origin by themselves.
const UNGUARDED: &str = "StreamableHTTPServerTransport NodeStreamableHTTPServerTransport SSEServerTransport createMcpHandler \
                         StreamableHTTPSessionManager SseServerTransport NewStreamableHTTPServer NewSSEServer";
const ORIGIN_CHECKS: &str = "allowedOrigins allowedHosts enableDnsRebindingProtection createMcpExpressApp createMcpHonoApp hostHeaderValidation \
    localhostHostValidation TransportSecuritySettings security_settings TrustedHostMiddleware NewCrossOriginProtection";
const AUTHENTICATION: &str = "requireBearerAuth RequireBearerToken AuthSettings token_verifier HTTPBearer APIKeyHeader AuthenticationMiddleware \
                              timingSafeEqual compare_digest ConstantTimeCompare bearerAuth expressjwt";
const AUDIENCE_CHECKS: &str = "audience aud expectedResource validate_token_resource checkResourceAllowed WithAudience VerifyAudience GetAudience Audience ClientID";
const QUERY_TOKENS: &str = "access_token accessToken token api_key apiKey apikey auth_token authToken";

/// What the whole project shows about its transports and safeguards.
#[derive(Default)]
struct Observed<'a> {
    transports: Vec<ExprRef<'a>>,
    listeners: Vec<ExprRef<'a>>,
    authenticates: bool,
    checks_origin: bool,
    origin_check_off: Option<ExprRef<'a>>,
    checks_audience: bool,
    verifiers: Vec<(ExprRef<'a>, bool)>,
    query_tokens: Vec<ExprRef<'a>>,
    cookie: Option<ExprRef<'a>>,
    code_flow: Option<ExprRef<'a>>,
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
    fn note(&mut self, project: &Project<'a>, Node { at, is_conditional }: Node<'a>) {
        if let Some((key, holder)) = look_up(at.expr) {
            let is_header = |names: &str| {
                key.len() < 20
                    && names.split(' ').any(|name| name.eq_ignore_ascii_case(key))
                    && (is_of_request(holder, "headers Header") || holder.last_name() == "headers")
            };
            self.authenticates |= is_header("authorization x-api-key x-mcp-auth x-auth-token");
            self.checks_origin |= is_header("origin");
            if has_word(QUERY_TOKENS, key) && is_of_request(holder, "query query_params args Query") {
                self.query_tokens.push(at);
            }
            if has_word("cookies signedCookies Cookie", key) && is_of_request(holder, "headers") {
                self.cookie.get_or_insert(at);
            }
            self.checks_audience |= has_word(AUDIENCE_CHECKS, key);
        }
        for (key, value) in at.expr.pairs() {
            let is_off = matches!(value.kind, Kind::Bool(false));
            self.checks_origin |= has_word(ORIGIN_CHECKS, key) && !is_off;
            self.checks_audience |= has_word(AUDIENCE_CHECKS, key) && !is_off && !value.is_nothing();
            self.authenticates |= has_word(AUTHENTICATION, key)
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

    fn call(&mut self, project: &Project<'a>, at: ExprRef<'a>, callee: &'a Expr, arguments: &'a [Expr]) {
        let (name, holder) = (callee.last_name(), callee.owner_name());
        let kind = at
            .field("transport")
            .or(arguments.first().map(|first| at.to(first)).filter(|_| name == "run"))
            .and_then(|kind| kind.expr.text());
        // A minifier renames what it imports.
        let is_renamed = name.len() <= 3 && callee.name().is_some();
        let imported = if is_renamed { project.resolve(at.to(callee)) } else { <_>::default() };
        let name = imported.library_path().rsplit_once('.').map_or(name, |(_, name)| name);
        if has_word(HTTP_TRANSPORTS, name)
            || (name.starts_with("run")
                && kind.is_some_and(|kind| has_word("http sse streamable-http", kind)))
        {
            self.transports.push(at);
        }
        self.checks_origin |= has_word(ORIGIN_CHECKS, name);
        self.checks_audience |= has_word(AUDIENCE_CHECKS, name);
        let names_auth = |expr: &Expr| {
            expr.last_name().to_lowercase().starts_with("auth") || expr.last_name().contains("Auth")
        };
        self.authenticates |= has_word(AUTHENTICATION, name)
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
        let host = |at: ExprRef<'a>| default_of(project, at);
        let is_everywhere = match (name, arguments) {
            ("listen", [_, second, ..]) if second.function().is_none() => {
                host(at.to(second)).is_some_and(|host| has_word("0.0.0.0 ::", &host))
            }
            ("listen", [port, ..]) => {
                project.language(at).is_script() && port.pairs().next().is_none() && port.text().is_none()
            }
            ("ListenAndServe" | "Start", [address, ..]) => host(at.to(address))
                .is_some_and(|address| address.starts_with(':') || address.starts_with("0.0.0.0")),
            _ => {
                has_word("run run_async FastMCP MCPServer Config", name)
                    && at.field("host").and_then(host).is_some_and(|host| host == "0.0.0.0")
            }
        };
        self.listeners.extend(is_everywhere.then_some(at));
    }
}

fn is_named_for_verifying<'a>(project: &Project<'a>, at: ExprRef<'a>) -> bool {
    ["verif", "valid", "auth"].iter().any(|word| project.function_name(at).to_lowercase().contains(word))
}

/// Returns the string at `at`, or the default value if it reads a setting.
fn default_of<'a>(project: &Project<'a>, at: ExprRef<'a>) -> Option<String> {
    let plain = project.plain(at);
    match &plain.expr.kind {
        Kind::Binary(_, sides) => project.text(plain.to(&sides[1])),
        Kind::Call(callee, arguments) if has_word("getenv get", callee.last_name()) => {
            project.text(plain.to(arguments.get(1)?))
        }
        Kind::Call(callee, arguments) if callee.last_name() == "Sprintf" => {
            project.text(plain.to(arguments.first()?))
        }
        _ => project.text(at),
    }
}

pub(crate) fn findings(project: &Project<'_>) -> Vec<Finding> {
    let mut observed = Observed::default();
    project.units.iter().flat_map(|unit| &unit.nodes).for_each(|node| observed.note(project, *node));
    let unsure = |finding: Finding| Finding { confidence: Confidence::Medium, ..finding };
    let mut findings = Vec::new();
    findings.extend(observed.code_flow.filter(|_| !observed.has_pkce).map(|at| {
        code_finding(&rules::PKCE, project, at, "asks for an authorization code with no PKCE challenge")
    }));
    if observed.transports.is_empty() {
        return findings;
    }
    let is_guarded = observed.authenticates || observed.cookie.is_some() || !observed.query_tokens.is_empty();
    // In JavaScript, a listener in a file without a transport may serve only a login callback.
    let serves = |at: &&ExprRef<'_>| {
        !project.language(**at).is_script()
            || observed.transports.iter().any(|transport| transport.file == at.file)
    };
    for at in observed.listeners.iter().filter(serves).filter(|_| !is_guarded) {
        let what = "listens on all interfaces, and nothing asks a caller for a token";
        findings.push(code_finding(&rules::OPEN, project, *at, what));
    }

    let is_unguarded = |at: &&ExprRef<'_>| {
        at.expr.call().is_some_and(|(callee, _)| {
            has_word(UNGUARDED, callee.last_name())
                || callee.last_name().len() <= 3 && callee.name().is_some()
        })
    };
    let unguarded = observed.transports.iter().find(is_unguarded).filter(|_| !observed.checks_origin);
    let unchecked = observed.origin_check_off.or(unguarded.copied());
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
