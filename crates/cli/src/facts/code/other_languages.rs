//! Tells a server from a helper, in a language whose code is not read.

const COMMENTS: [&str; 5] = ["//", "# ", "--", "*", "/*"];
const IMPORTS: [&str; 8] =
    ["import", "require", "use ", "open ", "#include", "alias ", "(:require", "local "];
/// A server that uses no SDK has to spell out the protocol's methods.
const SIGNS: [&str; 4] = ["modelcontextprotocol", "tools/call", "tools/list", "mcp::"];

/// Whether the code uses MCP. Comments and messages do not count, because installers and plugins also name it there.
pub(super) fn may_be_server(text: &str) -> bool {
    let lines = text.lines().map(str::trim_start);
    lines.filter(|line| !COMMENTS.iter().any(|start| line.starts_with(start))).any(|line| {
        let line = line.to_ascii_lowercase();
        let mut names = line
            .split(['"', '\''])
            .step_by(2)
            .flat_map(|code| code.split(|one: char| !one.is_alphanumeric() && one != '_'));
        (line.contains("mcp") && IMPORTS.iter().any(|start| line.starts_with(start)))
            || (!line.contains("://") && SIGNS.iter().any(|sign| line.contains(sign)))
            || names.any(|name| name.starts_with("mcp"))
    })
}
