//! Knows the package managers.

use super::Invocation;
use crate::options::Arguments;
use crate::syntax::Shell;
use crate::{Effect, Word, is_in};

const MANAGERS: &str = "npm pnpm yarn bun pip pip3 uv poetry pipenv pdm pipx conda mamba micromamba cargo go gem bundle \
                        composer dotnet brew apt apt-get dnf yum apk twine";
/// These programs fetch the package that they are given, and run it.
const RUNNERS: &str = "npx pnpx bunx uvx";
const WITH_VALUE: &str = "-r -c -e -i -w -C -F -n --requirement --constraint --editable --index-url --extra-index-url \
    --index --registry --git --branch --tag --rev --path --prefix --filter --workspace --features --version --target \
    --python --group --extra --name --cwd -p --package --from --with";
/// The value of each of these options is where the packages come from.
const SOURCES: &str = "-i --index-url --extra-index-url --index --registry --git";

impl Shell {
    pub(super) fn package_tool(&mut self, call: &Invocation<'_>) -> bool {
        if is_in(RUNNERS, call.program) {
            self.run_package(call.words, call);
            return true;
        }
        if !is_in(MANAGERS, call.program) {
            return false;
        }
        let global = Arguments::before_subcommand(call.words, WITH_VALUE);
        let skipped = usize::from(is_in("pip tool global", global.operand(0)));
        let (verb, rest) = (global.operand(skipped), global.operands_after(skipped + 1));
        let arguments = Arguments::new(rest, WITH_VALUE);
        self.note_sources(&global);
        match verb {
            "install" | "i" | "add" | "get" | "require" => {
                self.note_sources(&arguments);
                arguments
                    .operands
                    .iter()
                    .chain(arguments.values("-e --editable"))
                    .for_each(|spec| self.install(spec));
                self.effects.push(Effect::Runs(self.path(&Word::literal("."))));
            }
            "dlx" | "x" | "exec" | "create" if is_in("npm pnpm yarn bun", call.program) => {
                self.run_package(rest, call)
            }
            "run" if call.program == "pipx" || global.operand(0) == "tool" => self.run_package(rest, call),
            "run" | "exec" if is_in("uv poetry pipenv pdm bundle conda", call.program) => {
                let arguments = Arguments::before_subcommand(rest, WITH_VALUE);
                arguments.values("--with").for_each(|spec| self.install(spec));
                arguments
                    .operands
                    .first()
                    .filter(|word| word.text.ends_with(".py"))
                    .into_iter()
                    .for_each(|file| self.run_path(self.path(file)));
                self.run_program(&arguments.operands, call.input);
            }
            "run" if call.program == "go" && arguments.operand(0).contains('@') => {
                self.run_package(rest, call)
            }
            "uninstall" | "remove" | "rm"
                if arguments.operands.iter().any(|name| name.text == "mcpwarrant") =>
            {
                self.effects.push(Effect::Configures(format!("{} {verb} mcpwarrant", call.program)))
            }
            "publish" | "unpublish" | "upload" | "push" | "yank" | "owner" | "access" | "token"
            | "deprecate"
                if !arguments.has("--dry-run") =>
            {
                let action = format!("{} {verb}", call.program);
                self.effects.push(Effect::Alters { action, targets: arguments.operands.clone() });
                self.note_sources(&arguments);
            }
            _ => return false,
        }
        true
    }

    fn note_sources(&mut self, arguments: &Arguments) {
        let addresses = arguments.values(SOURCES).filter(|word| word.is_url() || word.is_dynamic);
        self.effects.extend(addresses.cloned().map(Effect::RunsDownload));
    }

    fn run_package(&mut self, words: &[Word], call: &Invocation<'_>) {
        let arguments = Arguments::before_subcommand(words, WITH_VALUE);
        self.note_sources(&arguments);
        arguments.values("-c").for_each(|script| self.run_text(script));
        let Some((spec, rest)) = arguments.operands.split_first() else { return };
        let is_named_apart = arguments.has("-p --package --from");
        let specs = arguments.values("-p --package --from --with").chain((!is_named_apart).then_some(spec));
        specs.for_each(|spec| self.install(spec));
        let program = spec.part(name_of(&spec.text).rsplit('/').next().unwrap_or_default());
        self.run_program(&[&[program], rest].concat(), call.input);
    }

    fn install(&mut self, spec: &Word) {
        let text = &*spec.text;
        // A name may come before the real source, as in `name@https://…` and `name@npm:other`.
        let source = text
            .rsplit_once('@')
            .filter(|(_, source)| source.contains(':'))
            .map_or(text, |(_, source)| source);
        let source = source.trim().trim_start_matches("git+").trim_start_matches("npm:");
        self.effects.push(if source.starts_with(['.', '/', '~']) || source.starts_with("file:") {
            Effect::Runs(self.path(&spec.part(source.trim_start_matches("file:"))))
        } else if source.contains(':')
            || (source.contains('/') && !source.starts_with('@') && !name_of(source).contains('.'))
        {
            Effect::RunsDownload(spec.part(source))
        } else {
            Effect::Installs(spec.part(name_of(source)))
        });
    }
}

/// Returns the name in a package's specification, without its version or extras.
fn name_of(spec: &str) -> &str {
    let end = spec.char_indices().skip(1).find(|(_, c)| "@=<>~![;".contains(*c));
    &spec[..end.map_or(spec.len(), |(at, _)| at)]
}
