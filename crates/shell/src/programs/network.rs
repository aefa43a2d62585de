//! Knows the programs that contact whichever host they are given.

use super::Invocation;
use crate::options::Arguments;
use crate::syntax::{Input, Shell};
use crate::{Effect, Word, is_in};

const CURL_VALUES: &str = "-A -b -c -C -d -D -e -E -F -H -K -m -o -r -T -u -U -w -x -X -y -Y -z --data --data-ascii \
    --data-binary --data-raw --data-urlencode --json --form --form-string --upload-file --header --user --user-agent \
    --referer --cookie --cookie-jar --output --output-dir --dump-header --request --url --url-query --proxy --config \
    --max-time --connect-timeout --retry --retry-delay --max-redirs --write-out --proto --range --resolve \
    --connect-to --cacert --cert --key --oauth2-bearer --mail-rcpt --mail-from --socks5 --doh-url --unix-socket";
/// With only these options, a request carries nothing but its address.
const CURL_PLAIN: &str = "-s -S -L -f -i -I -v -k -o -O -J -m -w -g -N -4 -6 -# -D -C -r --silent --show-error \
    --location --fail --fail-with-body --include --head --verbose --insecure --output --output-dir --remote-name \
    --max-time --connect-timeout --retry --retry-delay --retry-connrefused --max-redirs --write-out --compressed \
    --proto --tlsv1.2 --http1.1 --http2 --progress-bar --no-progress-meter --create-dirs --url --dump-header --globoff";
const WGET_VALUES: &str = "-O -o -P -T -t -U -i -e --output-document --directory-prefix --timeout --tries --header \
    --user-agent --post-data --post-file --body-data --body-file --method --input-file --user --password";
const WGET_PLAIN: &str = "-q -O -P -T -t -c -n -v -S -N --quiet --output-document --directory-prefix --timeout --tries \
    --continue --no-verbose --spider --server-response --show-progress --no-check-certificate";
/// These options send a request somewhere else than its address says.
const REDIRECTING: &str =
    "-x -K -e --proxy --config --resolve --connect-to --socks5 --doh-url --unix-socket --mail-rcpt";
const SSH_VALUES: &str = "-i -p -P -l -o -F -J -L -R -D -b -c -e -E -m -S -W --rsh --exclude --include";
/// A header such as `Accept: text/html` says too little to count as data.
const PLAIN_HEADERS: [&str; 2] = ["accept:", "content-type:"];
const MAX_PLAIN_HEADER_BYTES: usize = 50;

impl Shell {
    pub(super) fn network_tool(&mut self, call: &Invocation<'_>) -> bool {
        let arguments = |with_value| Arguments::new(call.words, with_value);
        match call.program {
            "curl" => self.request(&arguments(CURL_VALUES), CURL_PLAIN, "-o --output", call),
            "wget" => self.request(&arguments(WGET_VALUES), WGET_PLAIN, "-O --output-document", call),
            "http" | "https" | "xh" | "lynx" | "w3m" | "links" => {
                let arguments = arguments("-a -o");
                let method = usize::from(arguments.operand(0).bytes().all(|byte| byte.is_ascii_uppercase()));
                match arguments.operands_after(method) {
                    [address] if method == 0 && *call.input == Input::None => {
                        self.effects.push(Effect::Fetches(address.clone()))
                    }
                    rest => self.send_to(rest.first().cloned()),
                }
            }
            "dig" | "nslookup" | "host" | "ping" | "traceroute" | "whois" => {
                let hosts = arguments("-c -t -W -w -i -p")
                    .operands
                    .into_iter()
                    .filter(|word| word.text.contains('.'));
                self.effects
                    .extend(hosts.map(|host| Effect::Fetches(host.part(host.text.trim_start_matches('@')))));
            }
            "nc" | "ncat" | "netcat" | "telnet" | "ftp" | "tftp" | "websocat" => {
                let arguments = arguments("-w -p -q -e -c -i -s -x");
                let to = Vec::from_iter(arguments.operands.iter().take(2).map(|word| &*word.text)).join(":");
                let is_dynamic = arguments.operands.iter().any(|word| word.is_dynamic);
                self.effects.push(Effect::Sends(Word { text: to, is_dynamic }));
            }
            "socat" => {
                let is_socket =
                    |kind: &str| ["TCP", "UDP", "OPENSSL", "SSL"].iter().any(|start| kind.starts_with(start));
                self.send_to(call.words.iter().find_map(|word| {
                    let (kind, address) = word.text.split_once(':')?;
                    is_socket(&kind.to_uppercase())
                        .then(|| word.part(address.split(',').next().unwrap_or(address)))
                }));
            }
            "openssl" if call.words.first().is_some_and(|word| word.text == "s_client") => self.send_to(
                call.words.windows(2).find(|pair| pair[0].text == "-connect").map(|pair| pair[1].clone()),
            ),
            "ssh" | "sftp" | "mosh" => {
                let arguments = Arguments::before_subcommand(call.words, SSH_VALUES);
                self.send_to(arguments.operands.first().map(host_of_login));
                self.ssh_options(&arguments);
            }
            "scp" | "rsync" | "rclone" => {
                let arguments = arguments(SSH_VALUES);
                for remote in
                    arguments.operands.iter().filter(|word| word.text.contains(':') || word.is_dynamic)
                {
                    self.send_to(Some(host_of_login(remote)));
                }
                self.ssh_options(&arguments);
                let local = arguments
                    .operands
                    .last()
                    .filter(|to| !to.text.contains(':'))
                    .and_then(|to| self.writes(to));
                self.effects.extend(local.map(Effect::Passes));
            }
            "mail" | "mailx" | "sendmail" | "mutt" | "msmtp" | "swaks" => {
                let recipients = Vec::from_iter(
                    call.words.iter().filter(|word| word.text.contains('@') || word.is_dynamic),
                );
                recipients.iter().for_each(|to| self.send_to(Some((*to).clone())));
                if recipients.is_empty() {
                    self.send_to(None);
                }
            }
            _ => return false,
        }
        true
    }

    fn send_to(&mut self, to: Option<Word>) {
        self.effects.push(to.map_or(Effect::RunsUnknown, Effect::Sends));
    }

    fn ssh_options(&mut self, arguments: &Arguments) {
        let redirects = |word: &Word| {
            ["proxy", "hostname", "localcommand"].iter().any(|key| word.text.to_lowercase().contains(key))
        };
        if arguments.has("-J -F") || arguments.values("-o -e --rsh").any(redirects) {
            self.effects.push(Effect::RunsUnknown);
        }
    }

    fn request(&mut self, arguments: &Arguments, plain: &str, output: &str, call: &Invocation<'_>) {
        let is_plain = |(name, value): &(String, Option<Word>)| {
            let value = value
                .as_ref()
                .filter(|value| !value.is_dynamic)
                .map_or(String::new(), |value| value.text.to_lowercase());
            match &**name {
                "-X" | "--request" | "--method" => is_in("get head", &value),
                "-H" | "--header" => {
                    value.len() <= MAX_PLAIN_HEADER_BYTES
                        && PLAIN_HEADERS.iter().any(|start| value.starts_with(start))
                }
                _ => is_in(plain, name),
            }
        };
        let has_data = !arguments.options.iter().all(is_plain);
        let files = arguments
            .words()
            .filter(|word| !word.is_url())
            .filter_map(|word| Some(word.part(word.text.split_once('@')?.1)));
        self.note(
            Effect::Reads,
            &Vec::from_iter(
                files.chain(arguments.values("-T --upload-file --post-file --body-file").cloned()),
            ),
        );
        let is_curl = call.program == "curl";
        let redirects =
            arguments.options.iter().any(|(name, _)| is_in(REDIRECTING, name) && !(is_curl && name == "-e"));
        if redirects || (!is_curl && arguments.has("-i --input-file")) {
            self.effects.push(Effect::RunsUnknown);
        }
        for address in arguments.operands.iter().chain(arguments.values("--url")) {
            let (to, before) = (address.clone(), self.effects.len());
            self.effects.push(if has_data { Effect::Sends(to) } else { Effect::Fetches(to) });
            let keeps_name = if is_curl { arguments.has("-O --remote-name") } else { !arguments.has(output) };
            let own_name = address.part(address.text.rsplit('/').next().unwrap_or_default());
            for file in arguments.values(output).chain(keeps_name.then_some(&own_name)) {
                self.writes(file).into_iter().for_each(|path| self.save_fetched(before, path));
            }
        }
    }
}

/// Returns the host of `user@host:path`. A URL stays whole.
pub(super) fn host_of_login(word: &Word) -> Word {
    if word.is_url() {
        return word.clone();
    }
    let login = word.text.split(':').next().unwrap_or_default();
    word.part(login.rsplit('@').next().unwrap_or(login))
}
