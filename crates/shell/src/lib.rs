//! Says what a shell command would do, without running it.
//!
//! [`effects`] parses the command with the grammar of Bash, follows its variables, pipes and redirections, and looks
//! each program up in `programs`. It returns an [`Effect`] for each address, file or package that is involved.
//! [`trace`] does the same for a whole script, and also says where each command is and where its data comes from.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod flow;
mod options;
mod programs;
mod syntax;
mod words;

pub use flow::{Command, Known, Origin, Origins, Trace, trace};
pub use programs::patched_files;
pub use words::Word;

/// A command that prints its environment variables reads this path.
pub const ENVIRONMENT: &str = "/proc/self/environ";

/// One thing that a command would do. A path is absolute, starts with `~`, or is relative to the starting folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It requests this address, and sends nothing but the address.
    Fetches(Word),
    /// It sends data to a host or a person.
    Sends(Word),
    /// It stores what it fetches from `address` in a file or a folder.
    Saves {
        address: Word,
        path: Word,
    },
    /// It copies, moves or unpacks a file.
    Copies {
        from: Word,
        to: Word,
    },
    /// It runs what it fetches from this address.
    RunsDownload(Word),
    /// It installs or runs the package of this name from a registry.
    Installs(Word),
    /// It reads from the service that hosts the project's code.
    ReadsCodeHost,
    /// It posts to a repository, which is the project's own if none is named.
    Posts {
        repository: Option<Word>,
        files: Vec<Word>,
    },
    /// It applies the patch in this file.
    Applies(Word),
    /// It adds this file to the next commit.
    Stages(Word),
    /// It publishes, deletes something elsewhere, or changes access. `action` names the program and its subcommand.
    Alters {
        action: String,
        targets: Vec<Word>,
    },
    /// It changes the settings of mcpwarrant or of an agent's client through that program's own command.
    Configures(String),
    Reads(Word),
    Writes(Word),
    /// It deletes or moves a file, or a folder with everything in it.
    Deletes(Word),
    /// It runs this script, or the code of the project in this folder.
    Runs(Word),
    /// It gives this word to a program that is not known, and that may take it for a file to change.
    Passes(Word),
    /// It runs this text, which is not valid shell code or is in another language.
    RunsCode(String),
    /// It runs something that is only known when the command runs.
    RunsUnknown,
}

/// Returns the effects of `command`, in the order in which they would happen.
pub fn effects(command: &str) -> Vec<Effect> {
    let mut shell = syntax::Shell::default();
    shell.run_script(command);
    shell.effects
}

/// Whether a file with this name and content holds shell code. A shell runs a file that says nothing else.
pub fn is_shell_script(name: &str, text: &str) -> bool {
    let interpreter = text.lines().next().filter(|line| line.starts_with("#!"));
    let has_ending = name.rsplit('/').next().is_some_and(|name| name.contains('.'));
    interpreter.map_or(name.ends_with("sh") || !has_ending, |line| {
        line.split([' ', '/']).any(|word| is_in("sh bash zsh dash ksh", word))
    })
}

/// Whether `name` is among the space-separated words of `list`.
pub fn is_in(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known == name)
}

#[cfg(test)]
mod tests;
