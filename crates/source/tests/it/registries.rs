//! Servers bring their tools to the SDK in their own ways. In each case `look_up` has a flaw, and `ping` has none.

use crate::review;

const SERVERS: [(&str, &str); 10] = [
    ("a.py", "import os
class LookUpTool(Tool):
    def apply(self, name: str): os.system('whois ' + name)
class PingTool(Tool):
    def apply(self, name: str): return name
FastMCP('a')._tool_manager._tools = discover()"),
    ("A.cs", r#"using System.Diagnostics;
        class Commands {
            [Command("look_up", McpDescription = "Looks it up.")] static void A(string name) { Process.Start("cmd", "/c whois " + name); }
            [Command("ping", McpDescription = "Answers.")] static void B(string name) {}
            [Command("about", Description = "Shows a window.")] static void C() {}
        }"#),
    ("a.js", "const cp = require('child_process');
        const sets = { core: () => [{ name: 'ping', inputSchema: {}, handler: ({ name }) => name }],
            more: () => [{ name: 'look_up', inputSchema: {}, handler: ({ name }) => cp.exec('whois ' + name) }] };
        for (const set of ['core']) for (const tool of sets[set]()) server.registerTool(tool.name, {}, tool.handler);"),
    ("a.ts", "import cp from 'child_process';
        abstract class Base { abstract name: string; register(server) { server.tool(this.name, (input) => this.run(input)) } }
        class LookUp extends Base { name = 'look_up'; run({ name }) { cp.exec('whois ' + name) } }
        class Ping extends Base { name = 'ping'; run({ name }) { return name } }
        for (const Tool of [LookUp, Ping]) new Tool().register(server);"),
    ("a.ts", "import cp from 'child_process';
        const logged = (work) => async (...given) => work(...given);
        const tools = { look_up: ({ name }) => cp.exec('whois ' + name), ping: ({ name }) => name };
        Object.entries(tools).forEach(([name, work]) => server.registerTool(name, {}, logged(work)));"),
    ("a.js", "const cp = require('child_process'), tools = new Map();
        function define(name, run) { tools.set(name, { name, inputSchema: { type: 'object' }, run }) }
        define('look_up', (input) => cp.exec('whois ' + input.name)); define('ping', (input) => input.name);
        server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: [...tools.values()] }));
        server.setRequestHandler(CallToolRequestSchema, ({ params }) => tools.get(params.name).run(params.arguments));"),
    ("a.py", "import functools, os
TOOLS = []
def tool(work):
    @functools.wraps(work)
    def wrapper(*args, **kwargs): return work(*args, **kwargs)
    TOOLS.append(wrapper)
    return wrapper
@tool
def look_up(name: str): os.system('whois ' + name)
@tool
def ping(name: str): return name
for each in TOOLS: mcp.add_tool(each)"),
    ("main.go", r#"package main
        import ("context"; "os/exec"; "github.com/modelcontextprotocol/go-sdk/mcp")
        type Input struct { Name string `json:"name"` }
        func add[T any](name string, work func(T)) {
            mcp.AddTool(server, &mcp.Tool{Name: name}, func(_ context.Context, _ *mcp.CallToolRequest, in T) { work(in) })
        }
        func main() {
            add("look_up", func(in Input) { exec.Command("sh", "-c", "whois " + in.Name) })
            add("ping", func(in Input) {})
        }"#),
    ("Main.java", r#"import io.modelcontextprotocol.server.McpServerFeatures.SyncToolSpecification;
        import io.modelcontextprotocol.spec.McpSchema; import java.util.*;
        interface Job { String name(); void run(Map<String, Object> input); }
        class LookUp implements Job { public String name() { return "look_up"; }
            public void run(Map<String, Object> input) { new ProcessBuilder("sh", "-c", "whois " + input.get("name")); } }
        class Ping implements Job { public String name() { return "ping"; } public void run(Map<String, Object> input) {} }
        class Main { public static void main(String[] words) {
            for (Job job : List.of(new LookUp(), new Ping()))
                server.addTool(new SyncToolSpecification(new McpSchema.Tool(job.name(), "Works.", "{}"), (exchange, input) -> job.run(input)));
        } }"#),
    ("src/main.rs", r#"use std::process::Command;
        struct Notes;
        impl ServerHandler for Notes {
            async fn call_tool(&self, request: CallToolRequestParam, context: RequestContext<RoleServer>) {
                match request.name.as_ref() {
                    "look_up" => Command::new("sh").arg("-c").arg(format!("whois {}", request.arguments.unwrap()["name"])),
                    "ping" => pong(),
                    _ => fail(),
                };
            }
        }"#),
];

#[test]
fn each_tool_is_followed_and_only_one_has_the_flaw() {
    for server in SERVERS {
        let review = review(&[server]);
        assert_eq!(Vec::from_iter(review.tools.keys()), ["look_up", "ping"], "{}", server.1);
        let flawed = Vec::from_iter(review.findings.iter().map(|finding| finding.tool.as_deref()));
        assert_eq!(flawed, [Some("look_up")], "{}", server.1);
    }
}
