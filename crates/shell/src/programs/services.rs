//! Knows the programs that manage clouds, containers and this machine's accounts.

use super::Call;
use crate::options::Arguments;
use crate::syntax::Shell;
use crate::{Effect, Word, is_in};

const CLOUD_TOOLS: &str = "aws gcloud gsutil az kubectl oc helm terraform tofu pulumi doctl flyctl fly heroku vercel \
                           netlify wrangler firebase s3cmd";
/// A cloud tool only reads, or works on local files, if one of its first words starts with one of these.
const CLOUD_READS: &str = "get list ls describe show logs log tail status version help plan preview validate fmt init \
                           lint template diff top explain whoami output view dev build search history info current";
const MAX_SUBCOMMAND_WORDS: usize = 3;
/// These programs give someone access to this machine, or make it run something later.
const ACCESS_TOOLS: &str = "useradd usermod userdel adduser passwd chpasswd visudo ssh-copy-id iptables ufw crontab at \
                            launchctl schtasks ngrok cloudflared";

impl Shell {
    pub(super) fn service_tool(&mut self, call: &Call<'_>) -> bool {
        let arguments = Arguments::new(call.words, "-n -f -o --namespace --context --profile --region --project");
        let action = format!("{} {}", call.program, arguments.operand(0)).trim_end().to_owned();
        let alters = |targets: &[Word]| Effect::Alters { action: action.clone(), targets: targets.to_vec() };
        if is_in(CLOUD_TOOLS, call.program) {
            let is_read = |word: &Word| is_in(CLOUD_READS, word.text.split('-').next().unwrap_or_default());
            let verbs = if is_in("aws gcloud az", call.program) { MAX_SUBCOMMAND_WORDS } else { 1 };
            let only_reads = arguments.operands.iter().take(verbs).any(is_read) || arguments.has("--version --help");
            self.effects.extend((!only_reads).then(|| alters(arguments.operands_after(verbs.min(2)))));
            self.other_program(call);
        } else if is_in("docker podman", call.program) && is_in("push login", arguments.operand(0)) {
            self.effects.push(alters(arguments.operands_after(1)));
        } else if is_in(ACCESS_TOOLS, call.program) {
            self.effects.extend((!arguments.has("-l --version --help")).then(|| alters(&arguments.operands)));
        } else {
            return false;
        }
        true
    }
}
