//! Knows the programs that manage clouds, containers and this machine's accounts.

use super::Invocation;
use crate::options::Arguments;
use crate::syntax::Shell;
use crate::{Effect, Word, is_in};

const CLOUD_TOOLS: &str = "aws gcloud gsutil az kubectl oc helm terraform tofu pulumi doctl flyctl fly heroku vercel \
                           netlify wrangler firebase s3cmd";
/// A cloud tool only reads, or works on local files, if one of its first words starts with one of these, and none with
/// one of the next.
const CLOUD_READS: &str = "get list ls describe show logs log tail status version help plan preview validate fmt init \
                           lint template diff top explain whoami output view dev build search history info current kustomize";
const CLOUD_CHANGES: &str =
    "delete create put set add remove rm cp mv sync update terminate apply deploy destroy exec run";
const MAX_SUBCOMMAND_WORDS: usize = 3;
/// These programs give someone access to this machine, or make it run something later.
const ACCESS_TOOLS: &str = "useradd usermod userdel adduser passwd chpasswd visudo ssh-copy-id iptables ufw crontab at \
                            launchctl schtasks ngrok cloudflared";

impl Shell {
    pub(super) fn service_tool(&mut self, call: &Invocation<'_>) -> bool {
        let arguments =
            Arguments::new(call.words, "-n -f -o --namespace --context --profile --region --project");
        let action = call.action(&arguments.operands);
        let alters = |targets: &[Word]| Effect::Alters { action: action.clone(), targets: targets.to_vec() };
        if is_in(CLOUD_TOOLS, call.program) {
            let has = |list: &str| {
                let mut subcommands = arguments.operands.iter().take(MAX_SUBCOMMAND_WORDS);
                subcommands.any(|word| is_in(list, word.text.split('-').next().unwrap_or_default()))
            };
            let only_reads = (has(CLOUD_READS) && !has(CLOUD_CHANGES)) || arguments.has("--version --help");
            self.effects.extend((!only_reads).then(|| alters(arguments.operands_after(2))));
            self.other_program(call);
        } else if is_in("docker podman", call.program) {
            let publishes =
                (0..2).any(|at| is_in("push login", arguments.operand(at))) || arguments.has("--push");
            self.effects.extend(publishes.then(|| alters(arguments.operands_after(1))));
            self.effects.push(Effect::Runs(self.path(&Word::literal("."))));
            let image = call
                .words
                .iter()
                .filter(|word| word.text.contains('.') && !word.text.starts_with(['.', '/', '~', '$']));
            self.effects.extend(image.cloned().map(Effect::Passes));
            self.in_container(call);
        } else if is_in(ACCESS_TOOLS, call.program) {
            self.effects.extend((!arguments.has("-l --version --help")).then(|| alters(&arguments.operands)));
        } else {
            return false;
        }
        true
    }

    /// Follows a command that runs in a container. It has files of its own, but the same network.
    fn in_container(&mut self, call: &Invocation<'_>) {
        let start = call.words.iter().position(|word| is_in("sh bash curl wget nc", &word.text));
        let before = self.effects.len();
        self.run_program(&call.words[start.unwrap_or(call.words.len())..], call.input);
        let inner = self.effects.split_off(before).into_iter();
        self.effects.extend(
            inner.filter(|effect| {
                matches!(effect, Effect::Fetches(_) | Effect::Sends(_) | Effect::RunsUnknown)
            }),
        );
    }
}
