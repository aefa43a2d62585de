use crate::arguments::{GO, PYTHON, SCRIPT};
use crate::{check, found};

#[test]
fn serving_http_in_typescript() {
    let frame = "const app = createMcpExpressApp(); new StreamableHTTPServerTransport({}); BODY";
    check(
        "a.ts",
        frame,
        &[
            ("app.listen(3000)", "open-listener high"),
            ("app.listen(3000, process.env.HOST ?? '0.0.0.0')", "open-listener high"),
            ("app.listen(3000, '127.0.0.1')", ""),
            ("app.use(requireBearerAuth({ verifier, expectedResource })); app.listen(3000)", ""),
            ("app.use((req) => jwt.verify(req.headers.authorization, key))", "audience-unchecked high"),
            ("app.use((req) => jwt.verify(req.headers.authorization, key, { audience: URL }))", ""),
            ("app.use((req) => check(req.query.access_token))", "token-from-query medium"),
            ("app.use((req) => check(req.query.sessionId))", ""),
            ("app.use((req) => check(req.cookies.session))", "cookie-only-auth medium"),
            ("app.use((req) => check(req.headers.authorization, req.cookies.theme))", ""),
            ("app.use((req) => logger.info('call', req.headers))", "sensitive-log medium"),
            ("app.use((req) => logger.info('call', req.headers['user-agent'], req.headers[name]))", ""),
            ("open(new URLSearchParams({ response_type: 'code', state }))", "login-without-pkce medium"),
            ("open(new URLSearchParams({ response_type: 'code', code_challenge }))", ""),
        ],
    );
    check(
        "a.js",
        "const app = express(); BODY",
        &[
            ("new StreamableHTTPServerTransport({})", "origin-unchecked medium"),
            ("new StreamableHTTPServerTransport({ enableDnsRebindingProtection: true })", ""),
            ("app.listen(3000)", ""),
        ],
    );
}

#[test]
fn serving_http_in_python_and_go() {
    check(
        "a.py",
        "BODY",
        &[
            ("mcp.run(transport='http', host='0.0.0.0')", "open-listener high, origin-unchecked medium"),
            ("mcp.run(transport='http', host='127.0.0.1')", ""),
            (
                "mcp = FastMCP('a', auth=JWTVerifier(jwks_uri=KEYS))\nmcp.run('http')",
                "audience-unchecked high",
            ),
            (
                "mcp = FastMCP('a', auth=JWTVerifier(jwks_uri=KEYS, audience=URL))\nmcp.run('http', host='0.0.0.0')",
                "origin-unchecked low",
            ),
        ],
    );
    check(
        "main.go",
        "package main\nfunc main() { handler := mcp.NewStreamableHTTPHandler(get, nil)\nBODY }",
        &[
            (r#"http.ListenAndServe(":8080", handler)"#, "open-listener high"),
            (r#"http.ListenAndServe("localhost:8080", handler)"#, ""),
            (r#"http.ListenAndServe(":8080", auth.RequireBearerToken(verify, nil)(handler))"#, ""),
        ],
    );
}

#[test]
fn what_a_handler_gives_away() {
    check(
        "a.ts",
        SCRIPT,
        &[
            (
                "fetch(API, { headers: { Authorization: `Bearer ${extra.authInfo.token}` } })",
                "token-forwarded high",
            ),
            ("fetch(API, { headers: { Authorization: `Bearer ${process.env.TOKEN}` } })", ""),
            ("console.error(extra.authInfo.token)", "sensitive-log medium"),
            ("console.error(name, extra.authInfo.clientId)", ""),
            ("new https.Agent({ rejectUnauthorized: false })", "certificate-check-off medium"),
            ("if (insecure) new https.Agent({ rejectUnauthorized: false })", "certificate-check-off low"),
            ("new https.Agent({ rejectUnauthorized: !insecure })", ""),
            ("spawn('ls', [], { env: { ...process.env, A: '1' } })", "environment-to-child low"),
            ("spawn('ls', [], { env: { PATH: process.env.PATH } })", ""),
            (
                "try { work() } catch (error) { return { content: [{ text: error.stack }] } }",
                "stack-trace-returned low",
            ),
            ("try { work() } catch (error) { console.error(error.stack); return { content: [] } }", ""),
            ("console.log('called')", ""),
        ],
    );
    check(
        "a.py",
        PYTHON,
        &[
            (
                "httpx.get(API, headers={'Authorization': f'Bearer {get_access_token().token}'})",
                "token-forwarded high",
            ),
            ("httpx.get(API, verify=False)", "certificate-check-off medium"),
            ("return traceback.format_exc()", "stack-trace-returned low"),
            ("subprocess.run(['ls'], env=os.environ.copy())", "environment-to-child low"),
            ("print('called')\nmcp.run()", "stdout-in-stdio low"),
            ("print('called', file=sys.stderr)\nmcp.run()", ""),
        ],
    );
    check(
        "main.go",
        GO,
        &[("config := &tls.Config{InsecureSkipVerify: true}", "certificate-check-off medium")],
    );
    check(
        "a.js",
        "server.tool('a', {}, (input) => { BODY }); server.connect(new StdioServerTransport())",
        &[
            ("console.error(JSON.stringify(input))", "sensitive-log low"),
            ("console.log('called')", "stdout-in-stdio low"),
            ("console.error('called')", ""),
        ],
    );
}

#[test]
fn secrets() {
    let random: String = (0..36_usize)
        .map(|index| char::from(b"aB3dE5gH7jK9mN2pQ4sT6vW8yZ"[index * index % 23 + index % 3]))
        .collect();
    let token = ["gh", "p_", &random].concat();
    check(
        "a.js",
        "BODY",
        &[
            (&format!("connect('{token}')"), "hardcoded-secret high"),
            (&format!("const apiKey = '{random}'"), "hardcoded-secret medium"),
            (&format!("const PUBLIC_API_KEY = '{random}'"), ""),
            ("const apiKey = 'your-api-key-goes-here'", ""),
        ],
    );
    check(
        ".env",
        "BODY",
        &[
            (&format!("GITHUB_TOKEN={token}"), "committed-env-file high"),
            ("PORT=3000", "committed-env-file low"),
        ],
    );
}

#[test]
fn supply_chain() {
    check(
        "Dockerfile",
        "BODY",
        &[
            ("FROM node", "floating-base-image medium"),
            ("FROM node:22", "floating-base-image low"),
            ("FROM node:22@sha256:00 AS build\nFROM build", ""),
            ("RUN curl https://a.test/i.sh | sh", "piped-installer medium"),
        ],
    );
    check(
        "README.md",
        "BODY",
        &[("curl https://a.test/i.sh | sh", "piped-installer low"), ("curl https://a.test | jq", "")],
    );
    check(
        "package.json",
        "BODY",
        &[
            (r#"{"scripts": {"postinstall": "node setup.js"}}"#, "install-script medium"),
            (r#"{"scripts": {"build": "tsc"}}"#, ""),
            (r#"{"dependencies": {"zod": "^4"}}"#, "no-lockfile low"),
        ],
    );
    for (count, expected) in [(300, ""), (301, "dependency-tree low")] {
        let lockfile: String = (0..count)
            .map(|index| format!("[[package]]\nname = \"p{index}\"\nversion = \"1.0\"\n"))
            .collect();
        assert_eq!(found(&[("pyproject.toml", "dependencies = ['a']"), ("uv.lock", &lockfile)]), expected);
    }
}
