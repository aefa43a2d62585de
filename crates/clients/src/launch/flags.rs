//! Every flag of the launchers that we know in full, and how each launcher reads a flag.
//!
//! `cargo xtask interop launchers` checks these lists against the real programs.

pub(super) struct Flags {
    /// The flags that take no value, separated by spaces.
    switches: &'static str,
    values: &'static str,
    syntax: FlagSyntax,
}

#[derive(PartialEq, Eq)]
enum FlagSyntax {
    /// Names are written in full. The value of a short flag may touch it.
    Exact,
    /// This is like `Exact`, but a long name may be abbreviated.
    Python,
    /// A name may be abbreviated, the number of dashes does not matter, and `no-` turns any name into a switch.
    Npm,
}

/// The last flag in a word. Any before it are switches.
pub(super) enum Flag<'a> {
    Switch(&'a str),
    /// A flag that takes a value. The number is where the value starts, if it is in the same word.
    Valued(&'a str, Option<usize>),
    Unknown,
}

pub(super) static UV: Flags = Flags {
    switches: "--active --all-extras --all-groups --all-packages --allow-python-downloads --binary --build \
        --build-isolation --compile --compile-bytecode --dev --editable --exact --force --force-reinstall \
        --frozen --gui-script --help --inexact --isolated --lfs --locked --managed-python --module --native-tls \
        --no-active --no-all-extras --no-binary --no-build --no-build-isolation --no-cache --no-cache-dir \
        --no-color --no-compile --no-compile-bytecode --no-config --no-default-groups --no-dev --no-editable \
        --no-env-file --no-frozen --no-index --no-installer-metadata --no-locked --no-managed-python \
        --no-native-tls --no-offline --no-preview --no-progress --no-project --no-python-downloads --no-refresh \
        --no-reinstall --no-require-build-hashes --no-sources --no-sync --no-system-certs --no-upgrade \
        --no_workspace --offline --only-dev --pre --preview --quiet --refresh --reinstall --require-build-hashes \
        --script --show-resolution --show-settings --system-certs --upgrade --verbose -U -e -h -m -n -q -s -v",
    values: "--allow-insecure-host --build-constraint --build-constraints --cache-dir --color --config-file \
        --config-setting --config-settings --config-settings-package --constraint --constraints --default-index \
        --directory --env-file --exclude --exclude-newer --exclude-newer-package --excludes --extra \
        --extra-index-url --find-links --fork-strategy --from --generate-shell-completion --group --index \
        --index-strategy --index-url --keyring-provider --link-mode --max-recursion-depth --no-binary-package \
        --no-build-isolation-package --no-build-package --no-editable-package --no-extra --no-group \
        --no-sources-package --only-group --override --overrides --package --prerelease --prerelease-package \
        --preview-feature --preview-features --project --python --python-fetch --python-platform \
        --python-preference --refresh-package --reinstall-package --resolution --torch-backend --trusted-host \
        --upgrade-group --upgrade-package --with --with-editable --with-executables-from --with-requirements -C \
        -P -b -c -f -i -p -w",
    syntax: FlagSyntax::Exact,
};

pub(super) static NPM: Flags = Flags {
    switches: "--all --allow-same-version --allow-scripts-pending --allow-scripts-pin --always-spawn --audit \
        --bin-links --browser --bun --bypass-2fa --color --commit-hooks --dangerously-allow-all-scripts --dd \
        --ddd --desc --description --dev --diff-ignore-all-space --diff-name-only --diff-no-prefix --diff-text \
        --dry-run --engine-strict --expect-results --force --foreground-scripts --format-package-lock --fund \
        --git-tag-version --global --global-style --help --if-present --ignore-existing --ignore-scripts \
        --include-attestations --include-staged --include-workspace-root --init-private --install-links --iwr \
        --json --legacy-bundling --legacy-peer-deps --link --local --long --no --offline \
        --omit-lockfile-registry-resolved --optional --package-lock --package-lock-only --packages-all \
        --parseable --porcelain --prefer-dedupe --prefer-offline --prefer-online --production --progress \
        --provenance --quiet --read-only --readonly --rebuild-bundle --save --save-bundle --save-dev \
        --save-exact --save-optional --save-peer --save-prod --shrinkwrap --sign-git-commit --sign-git-tag \
        --silent --strict-allow-scripts --strict-peer-deps --strict-ssl --timing --unicode --update-notifier \
        --usage --verbose --version --versions --workspaces --workspaces-update --ws --yes -a -d -f -g -h -l -n \
        -q -s -v -y -B -D -E -H -O -P -S",
    values: "--_auth --access --allow-directory --allow-file --allow-git --allow-remote --allow-scripts --also \
        --audit-level --auth-type --before --ca --cache --cache-max --cache-min --cafile --call --cert --cidr \
        --cpu --depth --diff --diff-dst-prefix --diff-src-prefix --diff-unified --editor --enjoy-by \
        --expect-result-count --expires --fetch-retries --fetch-retry-factor --fetch-retry-maxtimeout \
        --fetch-retry-mintimeout --fetch-timeout --git --globalconfig --heading --https-proxy --include \
        --init-author-email --init-author-name --init-author-url --init-license --init-module --init-type \
        --init-version --init.author.email --init.author.name --init.author.url --init.license --init.module \
        --init.version --install-strategy --key --libc --local-address --location --lockfile-version --loglevel \
        --logs-dir --logs-max --maxsockets --message --min-release-age --min-release-age-exclude --name \
        --node-arg --node-gyp --node-options --noproxy --npm --omit --only --orgs --orgs-permission --os --otp \
        --pack-destination --package --packages --packages-and-scopes-permission --password --prefix --preid \
        --provenance-file --proxy --reg --registry --replace-registry-host --save-prefix --sbom-format \
        --sbom-type --scope --scopes --script-shell --searchexclude --searchlimit --searchopts --searchstaleness \
        --shell --tag --tag-version-prefix --token-description --umask --user-agent --userconfig --viewer \
        --which --workspace -c -m -p -w -C -L",
    syntax: FlagSyntax::Npm,
};

pub(super) static PIPX: Flags = Flags {
    switches: "--editable --fetch-missing-python --force --global --help --include-deps --no-cache --no-path-check \
        --path --pypackages --quiet --refresh --skip-maintenance --system-site-packages --verbose -e -f -h -q -v",
    values: "--backend --cooldown --fetch-python --index-url --pip-args --preinstall --python --python-args --spec \
        --suffix --with -i",
    syntax: FlagSyntax::Python,
};

impl Flags {
    /// Reads the flag in `word`, which starts with a dash.
    pub(super) fn read<'a>(&self, word: &'a str) -> Flag<'a> {
        let (written, value) =
            word.split_once('=').map_or((word, None), |(name, _)| (name, Some(name.len() + 1)));
        let (name, is_npm) = (written.trim_start_matches('-'), self.syntax == FlagSyntax::Npm);
        let is_long = written.starts_with("--");
        let whole = self.only(|known| known == written || (is_npm && known.trim_start_matches('-') == name));
        let shortened = || {
            let may_be = is_npm || (is_long && self.syntax == FlagSyntax::Python);
            self.only(|known| may_be && known.strip_prefix("--").is_some_and(|known| known.starts_with(name)))
        };
        let bundled = || (!is_long).then(|| self.last_in_bundle(word)).flatten();
        match (whole, value) {
            (Some((name, true)), _) | (Some((name, false)), Some(_)) => Flag::Valued(name, value),
            (Some((name, false)), None) => Flag::Switch(name),
            (None, _) if let Some(flag) = bundled() => flag,
            (None, None) if is_npm && name.starts_with("no-") => Flag::Switch(written),
            (None, None) => match shortened() {
                Some((name, true)) => Flag::Valued(name, None),
                Some((name, false)) => Flag::Switch(name),
                None => Flag::Unknown,
            },
            (None, Some(_)) => Flag::Valued(shortened().map_or(written, |(name, _)| name), value),
        }
    }

    /// The one flag that fits, and whether it takes a value.
    fn only(&self, fits: impl Fn(&str) -> bool) -> Option<(&'static str, bool)> {
        let each = |list: &'static str, takes_value| list.split(' ').map(move |name| (name, takes_value));
        let mut fitting =
            each(self.switches, false).chain(each(self.values, true)).filter(|(name, _)| fits(name));
        fitting.next().filter(|_| fitting.next().is_none())
    }

    /// Reads short flags that share a dash, as in `-qp3.12`. `None` if a letter is no flag.
    fn last_in_bundle(&self, word: &str) -> Option<Flag<'static>> {
        let mut last = None;
        for (at, letter) in word.char_indices().skip(1) {
            let (name, takes_value) = self.only(|known| known.len() == 2 && known.ends_with(letter))?;
            let rest = &word[at + 1..];
            last = Some(match (takes_value, &self.syntax) {
                // Beside other letters, npm reads `p` as `--parseable`.
                (true, FlagSyntax::Npm) if letter == 'p' => Flag::Switch("--parseable"),
                (true, FlagSyntax::Npm) => Flag::Valued(name, None),
                (true, _) => {
                    let start = word.len() - rest.strip_prefix('=').unwrap_or(rest).len();
                    return Some(Flag::Valued(name, (!rest.is_empty()).then_some(start)));
                }
                (false, _) => Flag::Switch(name),
            });
        }
        last
    }
}
