//! Knows `git`, and the command-line clients of GitHub and GitLab.

use super::Invocation;
use crate::options::Arguments;
use crate::syntax::Shell;
use crate::{Effect, Word, is_in};

/// Settings with one of these words in their key cannot run a command or move a remote.
const PLAIN_SETTINGS: [&str; 8] =
    ["user.", "color.", "advice.", "init.", "pull.", "commit.gpgsign", "core.autocrlf", "push."];
const HOST_VALUES: &str = "-R -t -b -F -f -B -H -X -l -a -r -m -q -L --repo --title --body --body-file --base --head \
    --method --field --raw-field --input --label --assignee --reviewer --milestone --jq --json --limit --template \
    --header --hostname --description --notes --notes-file --state --search";
const HOST_READS: &str = "view list ls status diff checks watch checkout download set-default";
const HOST_POSTS: &str = "create comment note edit update review ready close reopen develop rerun";

impl Shell {
    pub(super) fn git_tool(&mut self, call: &Invocation<'_>) -> bool {
        match call.program {
            "git" => self.git(&Arguments::before_subcommand(call.words, "-C -c --git-dir --work-tree")),
            "gh" | "glab" => self.code_host(call, &Arguments::new(call.words, HOST_VALUES)),
            _ => return false,
        }
        true
    }

    fn git(&mut self, global: &Arguments) {
        let is_plain =
            |key: &Word| PLAIN_SETTINGS.iter().any(|start| key.text.to_lowercase().starts_with(start));
        let is_pager_off =
            |setting: &Word| is_in("core.pager=cat core.editor=true core.quotepath=false", &setting.text);
        if !global.values("-c").all(|setting| {
            is_plain(setting) || is_pager_off(setting) || setting.text.starts_with("diff.renames")
        }) {
            self.effects.push(Effect::RunsUnknown);
        }
        let arguments =
            Arguments::new(global.operands_after(1), "-m -b -o --message --branch --depth --push-option");
        let is_address =
            |word: &&Word| word.is_dynamic || word.text.contains(':') || word.text.starts_with(['/', '~']);
        let remote = arguments.operands.first().filter(is_address).map(address_of);
        let alters = |action: &str, targets: &[Word]| Effect::Alters {
            action: action.to_owned(),
            targets: targets.to_vec(),
        };
        match global.operand(0) {
            "clone" => {
                let Some(address) = remote.filter(|address| !address.text.starts_with(['/', '~'])) else {
                    return;
                };
                self.clone_from(address, arguments.operands.get(1));
            }
            "fetch" | "pull" | "ls-remote" => self.effects.extend(remote.map(Effect::Fetches)),
            "push" => {
                let named = remote.or(arguments.values("--repo").next().map(address_of));
                self.effects.extend(named.map(Effect::Sends));
                let branches = arguments.operands_after(1);
                let overwrites = arguments.has("-f -d --force --delete --mirror --prune")
                    || branches.iter().any(|branch| branch.text.starts_with([':', '+']))
                    || (arguments.has("--force-with-lease")
                        && branches.iter().any(|branch| is_in("main master", &branch.text)));
                self.effects.extend(overwrites.then(|| alters("git push --force", branches)));
            }
            "remote" | "submodule" if is_in("add set-url", arguments.operand(0)) => {
                let addresses = arguments.operands.iter().filter(is_address);
                self.effects.extend(addresses.map(|to| Effect::Sends(address_of(to))));
            }
            "config" if arguments.operands.len() > 1 && !is_in("get list", arguments.operand(0)) => {
                let key = &arguments.operands[usize::from(arguments.operand(0) == "set")];
                self.effects
                    .extend((!is_plain(key)).then(|| alters("git config", std::slice::from_ref(key))));
            }
            "apply" | "am" => self.note(Effect::Applies, &arguments.operands),
            "add" => self.note(Effect::Stages, &arguments.operands),
            "ls-files" | "diff" | "grep" => self.note_listing(&[]),
            // This deletes ignored files too, such as a client's local settings.
            "clean" if arguments.has("-x -X") && !arguments.has("-n --dry-run") => {
                self.effects.push(alters("git clean", &[]))
            }
            "send-email" => self.effects.push(alters("git send-email", &[])),
            "rm" | "mv" | "checkout" | "restore" => self.note(Effect::Passes, &arguments.operands),
            _ => {}
        }
    }

    fn clone_from(&mut self, address: Word, folder: Option<&Word>) {
        let name = address
            .text
            .trim_end_matches('/')
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .trim_end_matches(".git");
        let folder = folder.cloned().unwrap_or_else(|| address.part(name));
        self.effects.push(Effect::Fetches(address.clone()));
        let saved = self.writes(&folder).map(|path| Effect::Saves { address, path });
        self.effects.extend(saved);
    }

    fn code_host(&mut self, call: &Invocation<'_>, arguments: &Arguments) {
        let (noun, verb, rest) = (arguments.operand(0), arguments.operand(1), arguments.operands_after(2));
        let action = call.action(&arguments.operands);
        let repository =
            arguments.values("-R --repo").chain(rest.iter().filter(|word| word.is_url())).next().cloned();
        let changes = match arguments.values("-X --method").next() {
            Some(method) => !method.text.eq_ignore_ascii_case("get"),
            None if verb == "graphql" => arguments
                .words()
                .any(|word| word.is_dynamic || word.text.contains(['@']) || word.text.contains("mutation")),
            None => arguments.has("-f -F --field --raw-field --input"),
        };
        let elsewhere =
            arguments.values("--hostname").chain(arguments.operands.get(1).filter(|word| word.is_url()));
        self.effects.extend(elsewhere.map(|to| Effect::Sends(to.clone())));
        let alters = if noun == "api" {
            changes
        } else {
            !verb.is_empty() && !is_in("search browse", noun) && !is_in(HOST_READS, verb)
        };
        self.effects.push(Effect::ReadsCodeHost);
        if noun == "repo" && verb == "clone" {
            let address = |name: &Word| {
                if name.is_url() { name.clone() } else { name.part(&format!("github.com/{}", name.text)) }
            };
            rest.first().into_iter().for_each(|name| self.clone_from(address(name), rest.get(1)));
        } else if verb == "download"
            && let Some(name) = &repository
        {
            let address = name.part(&format!("github.com/{}", name.text));
            self.effects.push(Effect::Saves { address, path: self.path(&Word::literal(".")) });
        } else if is_in("pr issue mr label run", noun) && is_in(HOST_POSTS, verb) {
            let files = arguments.values("-F --body-file").filter(|file| file.text != "-");
            self.effects
                .push(Effect::Posts { repository, files: files.map(|file| self.path(file)).collect() });
        } else if alters {
            self.effects
                .push(Effect::Alters { action, targets: rest.iter().cloned().chain(repository).collect() });
        }
    }
}

/// Writes an address such as `git@host:path` as `host/path`.
fn address_of(word: &Word) -> Word {
    if word.is_url() {
        return word.clone();
    }
    word.part(&word.text.rsplit('@').next().unwrap_or_default().replacen(':', "/", 1))
}
