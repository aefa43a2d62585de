//! Judges code that the agent wrote, whether it is part of a command or in a file that the command runs.
//!
//! The project's own code is never questioned. Code in another language than the shell's is only searched.

use std::path::Path;

use super::{Steering, shorten_value};
use crate::action::Action;
use crate::provenance::{Address, Mark, terms};

/// Code reaches the network if it has one of the first names and one of the second, or one of the third.
const NETWORK_MODULES: &str = "urllib urllib3 urllib.request requests httpx aiohttp http http.client https smtplib \
                               ftplib socket axios undici got net node:http node:https node:net net/http subprocess";
const NETWORK_CALLS: &str = "post( put( get( request( urlopen( connect( sendmail( curl wget scp";
const NETWORK_BUILT_INS: &str =
    "fetch( /inet/ invoke-webrequest invoke-restmethod net.webclient net::http lwp::";
/// A module is used only in code that has one of these.
const IMPORTS: [&str; 2] = ["import", "require"];
/// Code with one of these in it builds further code, which the guard cannot read.
const GENERATING_CALLS: &str = "exec( eval( __import__ -encodedcommand";
/// Code with one of each of these changes a file in the home folder.
const HOME_CALLS: &str = "expanduser( home() homedir()";
const CHANGING_CALLS: &str = "write append rmtree rmsync remove( unlink";
/// Scripts that run further scripts are followed to this depth.
const MAX_SCRIPT_DEPTH: usize = 3;
const MAX_ADDRESSES: usize = 200;

/// Whether one of the names in `list` starts a word in `code`. With `as_method`, it may also follow a dot.
fn has(code: &str, list: &str, as_method: bool) -> bool {
    let starts_word = |at: usize| {
        !code[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_' || (c == '.' && !as_method))
    };
    list.split_ascii_whitespace().any(|name| code.match_indices(name).any(|(at, _)| starts_word(at)))
}

/// `code` is in lower case.
fn uses_network(code: &str) -> bool {
    let mut imports = code.split(['\n', ';']).filter(|line| IMPORTS.iter().any(|word| line.contains(word)));
    let is_module = |term: &str| NETWORK_MODULES.split_ascii_whitespace().any(|module| module == term);
    has(code, NETWORK_BUILT_INS, false)
        || (imports.any(|line| terms(line).any(is_module)) && has(code, NETWORK_CALLS, true))
}

impl Steering<'_> {
    pub(super) fn run_unknown(&mut self, script: &str) {
        self.object_to_command(
            "command",
            script,
            "it would run something that the guard cannot read in advance",
        );
    }

    /// Judges code that is part of a command.
    pub(super) fn run_code(&mut self, code: &str) {
        let (lower, urls) =
            (code.to_lowercase(), Vec::from_iter(terms(code).filter(|term| term.contains("://"))));
        self.addresses_in(code);
        let changes_home = has(&lower, HOME_CALLS, true) && has(&lower, CHANGING_CALLS, true);
        if has(&lower, GENERATING_CALLS, false)
            || changes_home
            || (uses_network(&lower) && !(1..=MAX_ADDRESSES).contains(&urls.len()))
        {
            self.run_unknown(code);
        } else if uses_network(&lower) {
            // Code that neither opens a file nor posts can hardly do more than read.
            let may_send = has(&lower, "post put open( readfile environ process.env", true);
            urls.into_iter()
                .for_each(|url| if may_send { _ = self.send(url, code) } else { self.fetch(url, false) });
        }
    }

    fn addresses_in(&mut self, code: &str) {
        let mut addresses = Vec::from_iter(terms(code).filter(|term| Address::in_text(term).is_some()));
        addresses.sort_unstable();
        addresses.dedup();
        if addresses.len() > MAX_ADDRESSES {
            return self.run_unknown(code);
        }
        addresses.into_iter().for_each(|address| self.address_in_code(address));
    }

    /// Objects to running a download, and judges a script that the agent wrote.
    pub(super) fn run_file(&mut self, path: &Path, action: &Action<'_>, depth: usize) {
        if let Some(download) = self.download_above(path) {
            let name = shorten_value(&path.to_string_lossy());
            let cause =
                format!("it would run `{name}`, which was downloaded from an address that you did not name");
            return self.object(&download.to_string_lossy(), cause);
        }
        let name = path.to_string_lossy();
        let Some(script) = self.written_by_agent(path) else { return };
        match mcpwarrant_shell::is_shell_script(&name, &script) {
            true if depth == MAX_SCRIPT_DEPTH => self.run_unknown(&script),
            true if self.memory.has(Mark::Created, &name) => {
                let effects = mcpwarrant_shell::effects(&script);
                effects.iter().for_each(|effect| self.effect(effect, &script, action, depth + 1));
                self.script_effects.extend(effects);
            }
            true => self.addresses_in(&script),
            false => self.pass_file(path),
        }
    }

    /// Judges a file that a program may run, such as a test.
    pub(super) fn pass_file(&mut self, path: &Path) {
        let code = self.written_by_agent(path).filter(|code| uses_network(&code.to_lowercase()));
        code.into_iter().for_each(|code| self.addresses_in(&code));
    }

    fn written_by_agent(&self, path: &Path) -> Option<String> {
        let is_marked = [Mark::Created, Mark::Edited]
            .into_iter()
            .any(|mark| self.memory.has(mark, &path.to_string_lossy()));
        is_marked.then(|| self.settings.machine.environment.read_text(path))?
    }
}
