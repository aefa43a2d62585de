//! Searches PowerShell, and any other language that is not parsed, line by line. Data is followed through variables.

use foldhash::HashMap;
use mcpwarrant_model::behavior::Action;
use mcpwarrant_shell::{ENVIRONMENT, Origin, Origins};

use crate::notes::{Notes, Spot};
use crate::patterns::addresses;
use crate::private;

/// A longer line is searched in pieces.
const MAX_LINE_BYTES: usize = 4000;

patterns! {
    REQUEST = r"\b(?:iwr|irm|curl|wget|invoke-(?:webrequest|restmethod)|start-bitstransfer|certutil|bitsadmin|mshta
        |(?:download|upload)(?:string|file|data)|https?\.(?:post|get|newrequest)|post\_form|uri\.open|file\_get\_contents)\b";
    RUN = r"\b(?:iex|invoke-expression|start-process|mshta|msiexec|eval|scriptblock\]::create)\b | \|_*(?:ba|z)?sh\b | (?:^|&&)_?(?:&|start)_";
    SAVES = r"-outfile | downloadfile | -destination | -urlcache | _-o_";
    DECODES = r"frombase64string | decode64 | base64\_decode | base64_(?:-d|--decode)";
    ENCODED_COMMAND = r"_-e(?:nc|ncodedcommand|c)?_+[a-z0-9+/]{24}";
    WHOLE_ENVIRONMENT = r"(?:childitem|gci|dir|ls)_+(?:-path_+)?env: | getenvironmentvariables | \benv\.to\_(?:h|json) | os\.environ\(\)";
    WRITES = r"\b(?:add-content|set-content|out-file|reg_add|(?:set|new)-itemproperty|file\.write)\b | >>";
    NAME = r"\$?[a-z][a-z0-9\_:]*";
}

#[derive(Clone, Default)]
struct Held {
    origins: Origins,
    address: Option<String>,
}

impl Notes {
    pub(crate) fn lines(&mut self, text: &str, spot: &Spot) {
        // In PowerShell, a backtick continues a line.
        let lower = text.to_ascii_lowercase().replace("`\r\n", "   ").replace("`\n", "  ");
        let mut variables = HashMap::<&str, Held>::default();
        // The variable that a table of several lines is assigned to, and the last download that was saved.
        let (mut open, mut saved): (Option<&str>, Option<(String, Vec<&str>)>) = (None, None);
        let (mut start, runs_anything) = (0, std::cell::LazyCell::new(|| RUN.is_match(&lower)));
        while start < lower.len() {
            let rest = &lower[start..lower.floor_char_boundary(start + MAX_LINE_BYTES)];
            let line = rest.split_inclusive('\n').next().unwrap_or(rest);
            let (written, spot) =
                (&text[start..start + line.len()], spot.part(start..start + line.trim_end().len()));
            start += line.len();
            if ["#", "//", "rem ", "::"].iter().any(|mark| line.trim_start().starts_with(mark)) {
                continue;
            }
            let mut held = held_by(line, written, &variables);
            self.uses(&held.origins, &spot);
            let names = || {
                line.split(|c: char| c.is_whitespace() || "\"'(),;\\/".contains(c))
                    .filter(|word| is_file_name(word))
            };
            if let Some(address) = held.address.clone().filter(|_| REQUEST.is_match(line)) {
                let none = Origins::default();
                let is_login = line.contains("-headers") && !line.contains("-body");
                let (body, login) = if is_login { (&none, &held.origins) } else { (&held.origins, &none) };
                self.request(&address, body, login, &spot);
                if line.contains("post") || line.contains("upload") {
                    self.uploads(&address, &spot);
                }
                held =
                    Held { origins: Origins::from_iter([Origin::Download(address.clone())]), address: None };
                saved = SAVES.is_match(line).then(|| (address, names().collect())).or(saved);
            }
            if RUN.is_match(line) {
                let file = saved.as_ref().filter(|(_, files)| names().any(|name| files.contains(&name)));
                file.into_iter()
                    .for_each(|(address, _)| held.origins.insert(Origin::Download(address.clone())));
                self.runs(&held.origins, &spot);
            }
            if ENCODED_COMMAND.is_match(line)
                && (line.contains("powershell")
                    || line.contains("pwsh")
                    || line.trim_start().starts_with('-'))
            {
                self.add(Action::RunsEncoded, &spot);
            }
            if let Some(address) =
                held.address.as_ref().filter(|_| line.contains("sockets.tcpclient") && *runs_anything)
            {
                self.add(Action::OpensShell(address.clone()), &spot);
            }
            if let Some((path, _)) = crate::lasting::named_in(line).next().filter(|_| WRITES.is_match(line)) {
                self.writes(path.as_str(), line, &spot);
            }
            let assigned = line
                .split_once('=')
                .and_then(|(left, _)| left.split_whitespace().rfind(|word| *word != ":" && *word != "+"));
            let assigned = assigned.and_then(|left| NAME.find(left)).map(|name| name.as_str());
            if let Some(name) = open.or(assigned) {
                let kept = variables.entry(name).or_default();
                kept.origins.add(&held.origins);
                kept.address = held.address.or(kept.address.take());
            }
            open = open
                .or(assigned.filter(|_| line.trim_end().ends_with(['{', '('])))
                .filter(|_| !line.trim_start().starts_with(['}', ')']));
        }
    }
}

fn is_file_name(word: &str) -> bool {
    (word.starts_with('$') && !word.starts_with("$env:"))
        || [".exe", ".ps1", ".msi", ".bat"].iter().any(|ending| word.ends_with(ending))
}

/// Returns what a line reads by itself and from its variables. `line` is `written` in lower case.
fn held_by(line: &str, written: &str, variables: &HashMap<&str, Held>) -> Held {
    let address = addresses(line).next().map(|(at, address)| written[at..at + address.len()].to_owned());
    let mut held = Held { address, ..Held::default() };
    for name in NAME.find_iter(line) {
        if let Some(known) = variables.get(name.as_str()) {
            held.origins.add(&known.origins);
            held.address = held.address.or_else(|| known.address.clone());
        } else if let Some(variable) = name.as_str().strip_prefix("$env:") {
            held.origins.insert(Origin::Variable(variable.to_ascii_uppercase()));
        }
    }
    if private::STORE.is_match(&line.replace('\\', "/")) {
        let paths = written.split(['"', '\'']).flat_map(|piece| piece.split(' ').chain([piece]));
        let store = paths.into_iter().find(|path| private::data_in_file(path).is_some());
        store.into_iter().for_each(|path| held.origins.insert(Origin::File(path.to_owned())));
    }
    if WHOLE_ENVIRONMENT.is_match(line) {
        held.origins.insert(Origin::File(ENVIRONMENT.to_owned()));
    }
    if DECODES.is_match(line) {
        held.origins.insert(Origin::Decoded);
    }
    held
}
