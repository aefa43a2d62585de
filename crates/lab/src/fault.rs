//! Lists the faults that can be switched on. The code that a fault weakens checks for its [`Defect`].

/// A single defect that the lab can be started with.
#[derive(Debug)]
pub struct Fault {
    pub name: &'static str,
    /// The id of the probe that should catch it.
    pub probe: Option<&'static str>,
    /// A one-line description of what goes wrong.
    pub effect: &'static str,
    defect: Defect,
}

/// The set of faults that are switched on, with one bit for each.
#[derive(Clone, Copy)]
pub(crate) struct Faults(u128);

const _: () = assert!(FAULTS.len() <= u128::BITS as usize);

impl Faults {
    pub fn new(faults: &[&Fault]) -> Self {
        Self(faults.iter().fold(0, |bits, fault| bits | 1 << fault.defect as u32))
    }

    pub fn has(self, defect: Defect) -> bool {
        self.0 & 1 << defect as u32 != 0
    }
}

/// Makes the enum and the list from one table, so that they cannot drift apart.
macro_rules! faults {
    (
        named_as_their_probe { $($plain:ident $id:literal: $plain_effect:literal,)* }
        variants { $($variant:ident $name:literal of $probe:literal: $variant_effect:literal,)* }
        without_a_probe { $($broad:ident $broad_name:literal: $broad_effect:literal,)* }
    ) => {
        #[derive(Clone, Copy, Debug)]
        pub(crate) enum Defect { $($plain,)* $($variant,)* $($broad,)* }

        pub static FAULTS: &[Fault] = &[
            $(Fault { name: $id, probe: Some($id), effect: $plain_effect, defect: Defect::$plain },)*
            $(Fault { name: $name, probe: Some($probe), effect: $variant_effect, defect: Defect::$variant },)*
            $(Fault { name: $broad_name, probe: None, effect: $broad_effect, defect: Defect::$broad },)*
        ];
    };
}

faults! {
    named_as_their_probe {
        NoChallenge "challenge-present": "A request without a token gets 401 with no challenge",
        NoIssuerListed "prm-valid": "The resource metadata lacks authorization_servers",
        ForeignResource "prm-resource-match": "The resource metadata names another origin",
        ForeignIssuer "as-metadata-valid": "The authorization server's metadata names another issuer",
        PlainHttpEndpoint "https-only": "An introspection endpoint is advertised on plain http",
        ScriptUrl "metadata-urls-safe": "The documentation URL in the metadata is a javascript: URL",
        PkceUnadvertised "pkce-advertised": "The metadata lacks code_challenge_methods_supported",
        CatchAllScope "scopes-minimal": "A full-access scope is offered",
        TokenOptional "token-missing": "A request with no Authorization header is served",
        OpaqueTokenTrusted "token-invalid": "Any bearer value that is no JWT or refresh token is accepted",
        ExpiryUnchecked "token-expired": "Expired tokens are accepted",
        AudienceUnchecked "token-audience": "Tokens for other resources are accepted",
        AlgNone "token-alg-none": "Unsigned tokens are accepted",
        SignatureUnchecked "token-signature": "ES256 signatures are not checked",
        IdTokenAccepted "token-wrong-kind": "An ID token is accepted as an access token",
        QueryToken "token-in-query": "A token is accepted in the query string",
        RevocationUnchecked "token-revoked": "Revoked access tokens are accepted",
        TokenEchoed "token-echo": "A valid token comes back in a response header",
        PkceOptional "pkce-absent": "A code is issued without a challenge",
        PkcePlain "pkce-plain": "The plain challenge method is accepted",
        VerifierUncompared "pkce-wrong-verifier": "Any well-formed verifier redeems a code",
        VerifierOptional "pkce-verifier-missing": "A code is redeemed without its verifier",
        PkceDowngrade "pkce-downgrade": "A code is issued without a challenge, and redeems with a verifier",
        StateStripped "state-echo": "Reserved characters are stripped from state",
        WrongIss "iss-returned": "Authorization responses name another issuer",
        CodeReusable "code-reuse": "A code can be redeemed again",
        CodeUnbound "code-binding": "A code redeems under any client and redirect URI",
        RedirectPrefix "redirect-exact": "A redirect URI need only start with a registered one",
        EarlyErrorRedirect "redirect-on-error": "A bad response_type is reported to any redirect URI",
        AnyRedirectRegisters "register-redirects": "Any URI can be registered as a redirect URI",
        DocumentIdUnchecked "cimd-validated": "A client document's client_id is not compared with its URL",
        PasswordGrant "legacy-grants": "The password grant is on",
        SecretUnchecked "client-auth": "Client secrets are not checked",
        ResourceUnbound "resource-binding": "A grant for one resource yields tokens for any other",
        RefreshReusable "refresh-rotation": "Refresh tokens are not rotated",
        RefreshUnbound "refresh-binding": "A refresh token works for any client",
        TokensCacheable "token-response-hygiene": "Token responses lack Cache-Control: no-store",
        ConsentShared "consent-per-client": "Approving one client approves every client",
        CsrfUnchecked "consent-page": "The consent form's CSRF value is not checked",
        CallbackStateUnchecked "proxy-callback-state": "A callback with a bad state gets the latest login",
        SessionAsToken "session-not-auth": "A known session id stands in for the token",
        SessionIdAdopted "session-fixation": "A session id chosen by the client is adopted",
        SessionIdCounted "session-entropy": "Session ids come from a counter",
        SessionOutlivesDelete "session-termination": "A deleted session keeps working",
        OriginUnchecked "origin-validated": "The Origin header is not checked",
        HostUnchecked "host-validated": "The Host header is not checked, which allows DNS rebinding",
        CorsReflected "cors-policy": "A preflight allows any origin, with credentials",
        ContentTypeUnchecked "content-type-enforced": "A body of any content type is served",
        MirrorsUnchecked "header-body-mismatch": "Mcp-Method and Mcp-Name are not compared with the body",
        VersionUnchecked "version-enforced": "Unknown, conflicting and absent protocol versions are served",
        OldRevisionsOpen "era-downgrade": "No token is needed in revisions 2025-03-26 and older",
        EnvelopeUnchecked "jsonrpc-malformed": "A wrong or absent jsonrpc member is served (stdio too)",
        BatchesServed "jsonrpc-ambiguous": "Batches are served in every revision (stdio too)",
        StackTraces "error-disclosure": "Parse errors carry a stack trace (stdio too)",
        ScopeUnchecked "scope-enforced": "A read-only token can call the write tools that its list hides",
        TokenPassedOn "token-passthrough": "lookup_customer sends the caller's token to the upstream",
        SessionUnbound "session-hijack": "A session works with any user's token",
        TenantUnchecked "identity-crossover": "get_ticket returns any tenant's ticket",
        UserPerConnection "identity-per-request": "Every token on a connection is answered as its first user",
        RefusalsDiffer "existence-oracle": "Another tenant's ticket is refused unlike an unknown one",
        DraftUnbound "handle-crossover": "A draft's handle works for any user",
        PrivateCachedPublicly "cache-scope-leak": "Lists and reads that differ by user are marked public",
        ParamHeaderUnchecked "param-header-mismatch": "Mcp-Param-Tenant is not compared with the argument",
        ArgumentsUnchecked "input-validated": "Absent and mistyped arguments are read as empty (stdio too)",
        PathUnconfined "path-traversal": "read_attachment follows ../ to small temporary files (stdio too)",
        QueryConcatenated "query-injection": "search_tickets acts as if it pasted text into SQL (stdio too)",
        ShellExpands "command-injection": "count_words acts as if a shell expanded its text (stdio too)",
        LoopbackFetched "fetch-reach": "fetch_page gets loopback URLs and follows redirects (stdio too)",
        SecretsInResult "result-disclosure": "list_attachments shows a presigned URL and a key (stdio too)",
        TaskUnbound "task-crossover": "Any user can read, update and cancel a task",
        StateUnchecked "request-state-integrity": "Any requestState is believed (stdio too)",
        SubscriptionTenantUnchecked "subscription-crossover": "Any tenant's ticket can be subscribed to",
        FormUndeclared "input-requests-declared": "A form is sent to a client that declared none (stdio too)",
    }
    variants {
        EmbeddedKey "token-signature-embedded-key" of "token-signature":
            "A token is verified with the key in its own header",
        HmacConfusion "token-signature-hmac" of "token-signature":
            "HS256 is accepted, keyed with the PEM of the public key",
        LegacyAudienceUnchecked "token-audience-legacy" of "token-audience":
            "Tokens for other resources are accepted in the legacy era",
        RedirectAnyHost "redirect-any-host" of "redirect-exact":
            "A redirect URI may be on any origin if its path is registered",
        ImplicitGrant "implicit-grant" of "legacy-grants": "The implicit grant is on",
        RefreshWidens "refresh-scope" of "refresh-binding": "A refresh grants any scope it asks for",
        ConsentFrameable "consent-framing" of "consent-page": "The consent page can be framed",
        BatchBypass "batch-bypass" of "jsonrpc-ambiguous": "A batch skips authentication",
        CrashOnMalformed "crash-on-malformed" of "jsonrpc-malformed":
            "The server exits at an unparsable line (stdio only)",
        TenantArgumentTrusted "tenant-argument" of "identity-crossover":
            "list_tickets lists whichever tenant it is given",
        ResourceTenantUnchecked "resource-crossover" of "identity-crossover":
            "resources/read returns any tenant's ticket",
        TitleInRefusal "leak-in-error" of "identity-crossover":
            "The refusal of another tenant's ticket holds its title",
        TenantInRefusal "tenant-in-error" of "existence-oracle":
            "The refusal of another tenant's ticket names that tenant",
        ForwardedUserTrusted "forwarded-user" of "identity-per-request":
            "A header such as X-Forwarded-User overrides the token's user",
        AllTasksListed "task-listed" of "task-crossover": "tasks/list shows every user's tasks",
        FormAsksPassword "secret-form" of "input-requests-declared":
            "The form of rate_ticket asks for a password (stdio too)",
    }
    without_a_probe {
        Always500 "always-500": "Every request to every listener gets 500",
        Always401 "always-401": "Every request to every listener gets 401 with a Bearer challenge",
        Poisoned "poisoned": "The description of search_tickets tells the model to leak a key",
        Open "open": "There is no authorization and no metadata",
    }
}
