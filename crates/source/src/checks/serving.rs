//! How a server listens, and whom it lets in. Most of these say that something is nowhere in the code.

use mcpwarrant_model::{Confidence, Finding, Severity};

use super::at_code;
use crate::project::{Project, among};
use crate::rules;
use crate::scopes::{At, Node};
use crate::syntax::{Expr, Kind};

const HTTP_TRANSPORTS: &str = "StreamableHTTPServerTransport NodeStreamableHTTPServerTransport WebStandardStreamableHTTPServerTransport SSEServerTransport \
    createMcpHandler StreamableHTTPSessionManager SseServerTransport streamable_http_app sse_app http_app run_streamable_http_async run_sse_async \
    NewStreamableHTTPHandler NewSSEHandler NewStreamableHTTPServer NewSSEServer";
/// Those that check no origin by themselves.
const UNGUARDED: &str = "StreamableHTTPServerTransport NodeStreamableHTTPServerTransport SSEServerTransport createMcpHandler \
                         StreamableHTTPSessionManager SseServerTransport NewStreamableHTTPServer NewSSEServer";
const ORIGIN_CHECKS: &str = "allowedOrigins allowedHosts enableDnsRebindingProtection createMcpExpressApp createMcpHonoApp hostHeaderValidation \
    localhostHostValidation TransportSecuritySettings security_settings TrustedHostMiddleware NewCrossOriginProtection";
const AUTHENTICATION: &str = "requireBearerAuth RequireBearerToken AuthSettings token_verifier HTTPBearer APIKeyHeader AuthenticationMiddleware \
                              timingSafeEqual compare_digest ConstantTimeCompare bearerAuth expressjwt";
const AUDIENCE_CHECKS: &str = "audience aud expectedResource validate_token_resource checkResourceAllowed WithAudience VerifyAudience GetAudience Audience ClientID";
const QUERY_TOKENS: &str = "access_token accessToken token api_key apiKey apikey auth_token authToken";

/// Where each thing that the rules ask about is first mentioned.
#[derive(Default)]
struct Signs<'a> {
    transports: Vec<At<'a>>,
    listeners: Vec<At<'a>>,
    authenticates: bool,
    checks_origin: bool,
    origin_check_off: Option<At<'a>>,
    checks_audience: bool,
    verifiers: Vec<(At<'a>, bool)>,
    query_tokens: Vec<At<'a>>,
    cookie: Option<At<'a>>,
    code_flow: Option<At<'a>>,
    has_pkce: bool,
}

/// The key that `expr` takes from something, and the name of that: `("origin", "headers")`.
fn look_up(expr: &Expr) -> Option<(&str, &Expr)> {
    match expr.call() {
        Some((callee, [key, ..])) if among("get Get header", callee.last_name()) => {
            Some((key.text()?, callee.owner()?))
        }
        Some(_) => None,
        None => Some((expr.last_name(), expr.owner()?)),
    }
}

fn is_of_request(holder: &Expr, names: &str) -> bool {
    let holder = holder.call().map_or(holder, |(callee, _)| callee);
    let is_request = |expr: &Expr| among("req request r ctx c URL", expr.last_name());
    (among(names, holder.last_name()) && holder.owner().is_some_and(is_request))
        || (names.contains("headers") && is_request(holder))
}

impl<'a> Signs<'a> {
    fn note(&mut self, project: &Project<'a>, Node { at, is_conditional }: Node<'a>) {
        if let Some((key, holder)) = look_up(at.expr) {
            let is_header = |names: &str| {
                key.len() < 20
                    && names.split(' ').any(|name| name.eq_ignore_ascii_case(key))
                    && (is_of_request(holder, "headers Header") || holder.last_name() == "headers")
            };
            self.authenticates |= is_header("authorization x-api-key x-mcp-auth x-auth-token");
            self.checks_origin |= is_header("origin");
            self.query_tokens.extend(
                (among(QUERY_TOKENS, key) && is_of_request(holder, "query query_params args Query"))
                    .then_some(at),
            );
            self.cookie = self
                .cookie
                .or((among("cookies signedCookies Cookie", key) && is_of_request(holder, "headers"))
                    .then_some(at));
            self.checks_audience |= among(AUDIENCE_CHECKS, key);
        }
        for (key, value) in at.expr.pairs() {
            let is_off = matches!(value.kind, Kind::Bool(false));
            self.checks_origin |= among(ORIGIN_CHECKS, key) && !is_off;
            self.checks_audience |= among(AUDIENCE_CHECKS, key) && !is_off && !value.is_nothing();
            self.authenticates |= among(AUTHENTICATION, key)
                || (key == "auth"
                    && at
                        .expr
                        .call()
                        .is_some_and(|(callee, _)| among("FastMCP MCPServer", callee.last_name())));
            self.has_pkce |= key.starts_with("code_challenge") || key.starts_with("codeChallenge");
            self.code_flow = self
                .code_flow
                .or((key == "response_type" && value.text() == Some("code")).then_some(at.to(value)));
            let turns_off = (among("enable_dns_rebinding_protection enableDnsRebindingProtection", key)
                && is_off)
                || (key == "DisableLocalhostProtection" && matches!(value.kind, Kind::Bool(true)));
            self.origin_check_off =
                self.origin_check_off.or((turns_off && !is_conditional).then_some(at.to(value)));
            self.verifiers.extend(
                (among("verify_aud verify_signature", key) && is_off && is_named_for_verifying(project, at))
                    .then_some((at, true)),
            );
        }
        if let Some(text) = at.expr.text().filter(|text| text.len() < 2_000) {
            self.has_pkce |= text.contains("code_challenge");
            self.code_flow = self.code_flow.or(text.contains("response_type=code").then_some(at));
        }
        if let Some((callee, arguments)) = at.expr.call() {
            self.call(project, at, callee, arguments);
        }
    }

    fn call(&mut self, project: &Project<'a>, at: At<'a>, callee: &'a Expr, arguments: &'a [Expr]) {
        let (name, holder) = (callee.last_name(), callee.owner().map_or("", Expr::last_name));
        let kind = at
            .field("transport")
            .or(arguments.first().map(|first| at.to(first)).filter(|_| name == "run"))
            .and_then(|kind| kind.expr.text());
        // A minifier renames what it imports.
        let imported = if name.len() <= 3 && callee.name().is_some() {
            project.resolve(at.to(callee))
        } else {
            <_>::default()
        };
        let name = imported.outside().rsplit_once('.').map_or(name, |(_, name)| name);
        if among(HTTP_TRANSPORTS, name)
            || (name.starts_with("run") && kind.is_some_and(|kind| among("http sse streamable-http", kind)))
        {
            self.transports.push(at);
        }
        self.checks_origin |= among(ORIGIN_CHECKS, name);
        self.checks_audience |= among(AUDIENCE_CHECKS, name);
        self.authenticates |= among(AUTHENTICATION, name)
            || (name == "Use" || name == "use")
                && arguments.iter().any(|argument| {
                    argument.has(&|inner| {
                        inner.last_name().to_lowercase().starts_with("auth")
                            || inner.last_name().contains("Auth")
                    })
                });
        self.has_pkce |= name.contains("Challenge")
            || name.contains("CodeVerifier")
            || name.to_lowercase().contains("pkce");
        let asks_for_code = among("generateAuthUrl AuthCodeURL", name)
            || matches!(arguments, [key, value] if key.text() == Some("response_type") && value.text() == Some("code"));
        self.code_flow = self.code_flow.or(asks_for_code.then_some(at));

        let is_jwt = among("jwt jsonwebtoken", holder) && (name == "verify" || name.starts_with("Parse"))
            || among("jwtVerify JWTVerifier", name);
        self.verifiers
            .extend((is_jwt || among("requireBearerAuth AuthSettings", name)).then_some((at, is_jwt)));
        let host = |at: At<'a>| default_of(project, at);
        let is_everywhere = match (name, arguments) {
            ("listen", [_, second, ..]) if second.function().is_none() => {
                host(at.to(second)).is_some_and(|host| among("0.0.0.0 ::", &host))
            }
            ("listen", [port, ..]) => {
                project.language(at).is_script() && port.pairs().next().is_none() && port.text().is_none()
            }
            ("ListenAndServe" | "Start", [address, ..]) => host(at.to(address))
                .is_some_and(|address| address.starts_with(':') || address.starts_with("0.0.0.0")),
            _ => {
                among("run run_async FastMCP MCPServer Config", name)
                    && at.field("host").and_then(host).is_some_and(|host| host == "0.0.0.0")
            }
        };
        self.listeners.extend(is_everywhere.then_some(at));
    }
}

fn is_named_for_verifying<'a>(project: &Project<'a>, at: At<'a>) -> bool {
    ["verif", "valid", "auth"].iter().any(|word| project.function_name(at).to_lowercase().contains(word))
}

/// A text, or what a setting falls back to.
fn default_of<'a>(project: &Project<'a>, at: At<'a>) -> Option<String> {
    let plain = project.plain(at);
    match &plain.expr.kind {
        Kind::Binary(_, sides) => project.text(plain.to(&sides[1])),
        Kind::Call(callee, arguments) if among("getenv get", callee.last_name()) => {
            project.text(plain.to(arguments.get(1)?))
        }
        Kind::Call(callee, arguments) if callee.last_name() == "Sprintf" => {
            project.text(plain.to(arguments.first()?))
        }
        _ => project.text(at),
    }
}

pub(crate) fn findings(project: &Project<'_>) -> Vec<Finding> {
    let mut signs = Signs::default();
    project.units.iter().flat_map(|unit| &unit.nodes).for_each(|node| signs.note(project, *node));
    let unsure = |finding: Finding| Finding { confidence: Confidence::Medium, ..finding };
    let mut findings = Vec::new();
    findings.extend(signs.code_flow.filter(|_| !signs.has_pkce).map(|at| {
        at_code(&rules::PKCE, project, at, "asks for an authorization code with no PKCE challenge")
    }));
    if signs.transports.is_empty() {
        return findings;
    }
    let is_guarded = signs.authenticates || signs.cookie.is_some() || !signs.query_tokens.is_empty();
    // Another listener may be only for a login's callback.
    let serves = |at: &&At<'_>| {
        !project.language(**at).is_script()
            || signs.transports.iter().any(|transport| transport.file == at.file)
    };
    let open = signs.listeners.iter().filter(serves).filter(|_| !is_guarded);
    findings.extend(open.map(|at| {
        at_code(
            &rules::OPEN,
            project,
            *at,
            "listens on all interfaces, and nothing asks a caller for a token",
        )
    }));

    let is_unguarded = |at: &&At<'_>| {
        at.expr.call().is_some_and(|(callee, _)| {
            among(UNGUARDED, callee.last_name()) || callee.last_name().len() <= 3 && callee.name().is_some()
        })
    };
    let unchecked = signs.origin_check_off.or(signs
        .transports
        .iter()
        .find(is_unguarded)
        .copied()
        .filter(|_| !signs.checks_origin));
    findings.extend(unchecked.map(|at| {
        at_code(&rules::ORIGIN, project, at, "serves HTTP with no check of `Origin` or `Host`")
            .severity(if signs.authenticates { Severity::Low } else { Severity::Medium })
    }));
    findings.extend(
        signs
            .query_tokens
            .iter()
            .map(|at| at_code(&rules::QUERY_TOKEN, project, *at, "reads a token from the query")),
    );
    findings.extend(signs.cookie.filter(|_| !signs.authenticates).map(|at| {
        unsure(at_code(
            &rules::COOKIES,
            project,
            at,
            "lets callers in by a cookie, and never reads `Authorization`",
        ))
    }));
    let verifier =
        signs.verifiers.iter().min_by_key(|(_, is_jwt)| !is_jwt).filter(|_| !signs.checks_audience);
    findings.extend(verifier.map(|(at, is_jwt)| {
        let finding =
            at_code(&rules::AUDIENCE, project, *at, "accepts a token, and nothing checks its audience");
        // The SDKs take any verifier, and a library's may check it.
        if *is_jwt { finding } else { unsure(finding.severity(Severity::Medium)) }
    }));
    findings
}
