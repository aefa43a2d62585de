//! Finds the code that a local server's command starts.

use std::path::{Path, PathBuf};

use mcpwarrant_clients::Host;
use mcpwarrant_model::{Server, Setup};
use mcpwarrant_sandbox::installed::{SITES, expand};
use mcpwarrant_source::Language;

const MANIFESTS: [&str; 2] = ["package.json", "pyproject.toml"];
/// Folders that hold a project's own entry point. A script anywhere else is not the whole project.
const INSIDE: [&str; 5] = ["dist", "build", "src", "lib", "bin"];

/// Returns the folder or the single file with the server's code, and whether it is an installed package.
pub(crate) fn find(server: &Server, setup: &Setup, host: &Host) -> Option<(PathBuf, bool)> {
    let words = server.connection.words();
    if let Some(pair) = words.windows(2).find(|pair| pair[0].text == "-m") {
        let python = which::which_in(&words.first()?.text, host.variable("PATH"), &host.cwd).ok()?;
        return Some((installed_module(&python, &pair[1].text)?, true));
    }
    let program =
        mcpwarrant_clients::real_path(&mcpwarrant_clients::local_program(server, setup, host)?.1).ok()?;
    if Language::of(&program.to_string_lossy()).is_some() {
        let is_installed = program.iter().any(|part| part == "node_modules");
        return Some((project_of(&program, host).unwrap_or(&program).to_owned(), is_installed));
    }
    // The launcher script that pip writes for a package is only a few lines long.
    program.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() < 4096)?;
    let text = std::fs::read_to_string(&program).ok()?;
    let module = text.lines().find_map(|line| line.strip_prefix("from ")?.split(' ').next())?;
    Some((installed_module(&program, module)?, true))
}

fn project_of<'a>(script: &'a Path, host: &Host) -> Option<&'a Path> {
    let folder = script.parent()?;
    let above = folder.parent().filter(|_| INSIDE.iter().any(|name| folder.ends_with(name)));
    let is_installed = script.iter().any(|part| part == "node_modules");
    let is_entry = script.file_stem().is_some_and(|stem| stem == "index" || stem == "main");
    [folder].into_iter().chain(above).filter(|_| is_installed || is_entry).find(|top| {
        Some(*top) != host.home.as_deref() && MANIFESTS.iter().any(|name| top.join(name).is_file())
    })
}

/// Finds `module` in the Python environment whose `bin` folder holds `program`.
fn installed_module(program: &Path, module: &str) -> Option<PathBuf> {
    let top = module.split('.').next().filter(|top| !top.is_empty() && !top.contains(['/', '\\']))?;
    let environment = program.parent()?.parent()?;
    let sites = SITES.into_iter().filter(|site| !site.is_empty()).flat_map(|site| expand(environment, site));
    sites.flat_map(|site| [site.join(top), site.join(format!("{top}.py"))]).find(|path| path.exists())
}
