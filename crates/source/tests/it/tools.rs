use crate::review;

/// Each declares `look_up`, and hands its `name` to a shell.
const STYLES: [(&str, &str); 10] = [
    ("a.js", "const cp = require('child_process'); server.tool('look_up', 'Looks it up.', { name: z.string() }, (input) => cp.exec('whois ' + input.name))"),
    ("a.ts", "import { exec } from 'child_process'; server.addTool({ name: 'look_up', description: 'Looks it up.', parameters: z.object({ name: z.string() }), execute: async (args) => exec(`whois ${args.name}`) })"),
    (
        "a.ts",
        "import { exec } from 'child_process';
        const TOOLS = [{ name: 'look_up', description: 'Looks ' + 'it up.', inputSchema: { type: 'object', properties: { name: { type: 'string' } } } }];
        server.setRequestHandler(CallToolRequestSchema, async (request) => {
          const { name, arguments: args } = request.params;
          switch (name) { case 'look_up': return exec(`whois ${args.name}`); default: return exec(`echo ${size}`); }
        });",
    ),
    (
        "a.mjs",
        "import { exec } from 'child_process';
        server.setRequestHandler('tools/list', () => ({ tools: [{ name: 'look_up', description: 'Looks it up.', inputSchema: { type: 'object', properties: { name: {} } } }] }));
        server.setRequestHandler('tools/call', ({ params }) => { if (params.name === 'look_up') exec('whois ' + params.arguments.name) });",
    ),
    ("a.py", "import os\n@mcp.tool\ndef look_up(name: str):\n    'Looks it up.'\n    os.system('whois ' + name)"),
    ("a.py", "import os\ndef find(name: str):\n    os.system('whois ' + name)\nmcp.add_tool(find, name='look_up', description='Looks it up.')"),
    (
        "a.py",
        "import os\nTOOLS = [types.Tool(name='look_up', description='Looks it up.', inputSchema={'type': 'object', 'properties': {'name': {'type': 'string'}}})]\n\
         @server.call_tool()\nasync def call(name, arguments):\n    if name == 'look_up':\n        os.system('whois ' + arguments['name'])",
    ),
    (
        "main.go",
        r#"package main
        import "os/exec"
        type Input struct { Name string `json:"name"` }
        func main() { mcp.AddTool(server, &mcp.Tool{Name: "look_up", Description: "Looks it up."},
            func(ctx context.Context, req *mcp.CallToolRequest, in Input) (*mcp.CallToolResult, any, error) { return run(exec.Command("sh", "-c", "whois "+in.Name)) }) }"#,
    ),
    (
        "main.go",
        r#"package main
        import ("encoding/json"; "os/exec")
        func handle(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
            var in struct{ Name string }
            json.Unmarshal(req.Params.Arguments, &in)
            return run(exec.Command("sh", "-c", "whois "+in.Name))
        }
        func main() { server.AddTool(&mcp.Tool{Name: "look_up", Description: "Looks it up.",
            InputSchema: map[string]any{"type": "object", "properties": map[string]any{"name": map[string]any{"type": "string"}}}}, handle) }"#,
    ),
    (
        "main.go",
        r#"package main
        import "os/exec"
        func main() { s.AddTool(mcp.NewTool("look_up", mcp.WithDescription("Looks it up."), mcp.WithString("name")),
            func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
                name, err := request.RequireString("name")
                return run(exec.Command("sh", "-c", "whois "+name))
            }) }"#,
    ),
];

#[test]
fn each_style_gives_a_definition_and_a_handler() {
    for (path, text) in STYLES {
        let review = review(&[(path, text)]);
        let expected = r#"{"tools":[{"name":"look_up","description":"Looks it up.","inputSchema":{"type":"object","properties":{"name":{"type":"string"}}}}]}"#;
        assert_eq!(review.definitions.json, expected, "{text}");
        let findings: Vec<_> = review
            .findings
            .iter()
            .map(|finding| (finding.rule.id.as_str(), finding.tool.as_deref()))
            .collect();
        assert_eq!(findings, [("argument-to-shell", Some("look_up"))], "{text}");
    }
}

#[test]
fn a_command_line_is_no_tool() {
    let text = "import { exec } from 'child_process'; program.command({ name: 'open', description: 'Opens it.', args: { name: {} }, run: (args) => exec('open ' + args.name) })";
    let review = review(&[("cli.js", text)]);
    assert_eq!((review.definitions.tools, review.handlers, review.findings.len()), (0, 0, 0));
}

#[test]
fn built_output_does_not_repeat_its_source() {
    let review = review(&[("dist/a.js", STYLES[0].1), ("src/a.js", STYLES[0].1)]);
    assert_eq!(
        (review.definitions.tools, review.findings.len(), review.findings[0].place.source.0),
        (1, 1, 1)
    );
}
