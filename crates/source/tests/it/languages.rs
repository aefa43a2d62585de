//! Rust, Java and C#, each with its official SDK.

use crate::{check, found};

const RUST: &str = r#"
use std::{fs, path::{Path, PathBuf}, process::Command, sync::{Arc, Mutex}};
use rmcp::{tool, tool_router};
#[derive(Deserialize)]
struct Input { name: String, url: String, size: u32 }
struct Notes { root: PathBuf, db: Arc<Mutex<rusqlite::Connection>> }
#[tool_router]
impl Notes {
    #[tool(description = "Looks it up.")]
    async fn look_up(&self, Parameters(Input { name, url, size }): Parameters<Input>) -> Result<String, Error> {
        BODY;
        Ok(String::new())
    }
}"#;

const JAVA: &str = r#"
import java.io.*; import java.nio.file.*; import java.util.*;
import org.springframework.ai.tool.annotation.Tool;
public class Notes {
    private static final Path ROOT = Paths.get("/notes");
    private java.sql.Connection db;
    private void run(int seconds) {}
    private void run(String line) throws Exception { new ProcessBuilder("sh", "-c", line).start(); }
    @Tool(description = "Looks it up.")
    public String lookUp(String name, String url, int size) throws Exception { BODY; return ""; }
}"#;

const CSHARP: &str = r#"
using ModelContextProtocol.Server; using System.Diagnostics;
[McpServerToolType]
public class Notes {
    const string Root = "/notes";
    HttpClient http; SqlConnection db;
    static void Join(string name, out string path) { path = Path.Combine(Root, name); }
    static bool TryJoin(string name, out string path) {
        path = Path.GetFullPath(Path.Combine(Root, name));
        return path.StartsWith(Root + Path.DirectorySeparatorChar);
    }
    [McpServerTool, Description("Looks it up.")]
    public async Task<string> LookUp(string name, string url, int size) { BODY; return ""; }
}"#;

#[test]
fn rust() {
    let shell = |before: &str| {
        format!(r#"{before}; Command::new("sh").arg("-c").arg(format!("whois {{name}}")).output()"#)
    };
    let read = |path: &str| {
        format!("let file = {path}; if !file.starts_with(&self.root) {{ return Err(e) }} fs::read(file)")
    };
    check(
        "src/main.rs",
        RUST,
        &[
            (&shell(""), "shell high"),
            (&shell("if !name.chars().all(|c| c.is_ascii_alphanumeric()) { return Err(e) }"), ""),
            (&shell("if !name.chars().any(|c| c.is_ascii_alphanumeric()) { return Err(e) }"), "shell high"),
            (&shell("let name: u32 = name.parse()?"), ""),
            (r#"Command::new("git").args(["log", &name]).output()"#, "option high"),
            (r#"Command::new("git").args(["log", "--", &name]).output()"#, ""),
            (r#"Command::new("git").arg("log").arg(size.to_string()).output()"#, ""),
            ("fs::read_to_string(self.root.join(&name))", "path high"),
            (&read("self.root.join(&name)"), "weak-containment high"),
            (&read("self.root.join(&name).canonicalize()?"), ""),
            ("reqwest::get(&url).await", "url medium"),
            (r#"reqwest::get(format!("https://a.test/{url}")).await"#, ""),
            (r#"self.db.lock().unwrap().execute(&format!("DELETE FROM {name}"), [])"#, "sql high"),
            (r#"self.db.lock().unwrap().execute("DELETE FROM notes WHERE name = ?", [name])"#, ""),
        ],
    );
}

#[test]
fn a_rust_server_without_an_sdk_is_followed_through_a_trait() {
    let server = r#"
        trait Store { fn count(&self, table: &str); }
        struct Sqlite { db: rusqlite::Connection }
        impl Store for Sqlite { fn count(&self, table: &str) { self.db.execute(BODY); } }
        fn answer(store: &Arc<dyn Store>, message: serde_json::Value) {
            match message.get("method").unwrap().as_str() {
                "tools/call" => match message["params"]["name"].as_str() {
                    "count" => store.count(message["params"]["arguments"]["table"].as_str()),
                    _ => {}
                },
                _ => {}
            }
        }"#;
    let cases = [
        (r#"&format!("SELECT COUNT(*) FROM {table}"), []"#, "sql high"),
        (r#""SELECT 1 FROM a WHERE b = ?", [table]"#, ""),
    ];
    check("src/main.rs", server, &cases);
}

#[test]
fn java() {
    let read = |path: &str| {
        format!(
            "Path file = {path}; if (!file.startsWith(ROOT)) throw new Exception(); Files.readString(file)"
        )
    };
    let canonical = |start: &str| {
        format!(
            r#"File file = new File("/notes", name); if (!file.getCanonicalPath().startsWith("{start}")) throw new Exception(); new FileInputStream(file)"#
        )
    };
    check(
        "Notes.java",
        JAVA,
        &[
            (r#"run("whois " + name)"#, "shell high"),
            ("run(size)", ""),
            (r#"run("head -n " + size)"#, ""),
            (r#"Preconditions.checkArgument(name.matches("\\w+")); run("whois " + name)"#, ""),
            (r#"if (Boolean.parseBoolean(name)) return ""; run("whois " + name)"#, "shell high"),
            (
                r#"StringBuilder line = new StringBuilder("whois "); line.append(name); run(line.toString())"#,
                "shell high",
            ),
            (r#"Runtime.getRuntime().exec("git log " + name)"#, "option high"),
            (&read("ROOT.resolve(name)"), "weak-containment high"),
            (&read("ROOT.resolve(name).normalize()"), ""),
            (&canonical("/notes"), "weak-containment high"),
            (&canonical("/notes/"), ""),
            (r#"db.createStatement().executeQuery("SELECT * FROM " + name)"#, "sql high"),
            (r#"db.prepareStatement("SELECT * FROM notes WHERE name = ?").setString(1, name)"#, ""),
            ("new java.net.URL(url).openStream()", "url medium"),
            ("new Book().getÜbersicht()", ""),
        ],
    );
}

#[test]
fn csharp() {
    check(
        "Notes.cs",
        CSHARP,
        &[
            (r#"Process.Start("cmd.exe", $"/c whois {name}")"#, "shell high"),
            (
                r#"if (name is not ("a" or "b")) throw new Exception(); Process.Start("cmd.exe", $"/c whois {name}")"#,
                "",
            ),
            (r#"Process.Start("git", $"log -n {size}")"#, ""),
            (
                r#"var start = new ProcessStartInfo("git"); start.ArgumentList.Add(name); Process.Start(start)"#,
                "option high",
            ),
            ("Join(name, out var path); File.ReadAllText(path)", "path high"),
            ("if (TryJoin(name, out var path)) File.ReadAllText(path)", ""),
            ("File.ReadAllText(Path.Combine(Root, Path.GetFileName(name)))", ""),
            (
                "if (Uri.TryCreate(url, UriKind.Absolute, out var uri)) await http.GetStringAsync(uri)",
                "url medium",
            ),
            (r#"new SqlCommand($"SELECT * FROM notes WHERE name = '{name}'", db)"#, "sql high"),
            (
                r#"new SqlCommand("SELECT * FROM notes WHERE name = @n", db).Parameters.AddWithValue("@n", name)"#,
                "",
            ),
        ],
    );
}

#[test]
fn a_goroutine_that_ends_the_program_hides_no_tool() {
    let server = crate::arguments::GO
        .replace("BODY", r#"exec.Command("sh", "-c", "whois " + in.Name)"#)
        .replace("func main() {", "func main() { go func() { <-signals; os.Exit(0) }();");
    assert_eq!(found(&[("main.go", &server)]), "shell high");
}
