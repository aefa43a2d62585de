//! `generate` writes shell completions, manual pages and JSON schemas.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::Resettable::{Reset, Value};
use mcpwarrant_model::report::Outcome;

use crate::output::{self, Colour};

#[derive(clap::Subcommand)]
#[command(disable_help_subcommand = true)]
pub(crate) enum Artifact {
    /// Print the completion script for a shell
    Completions {
        /// The shell that will load it
        shell: clap_complete::Shell,
    },
    /// Write a manual page for each command
    Manual {
        /// The folder to write them to, such as ~/.local/share/man/man1
        folder: PathBuf,
    },
    /// Print the JSON schema of a file that mcpwarrant reads or writes
    Schema {
        /// The kind of file
        file: File,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum File {
    Audit,
    Evidence,
    Lockfile,
    Plan,
    Policy,
    Report,
}

/// Drops the positional arguments of a command with subcommands, since zsh would expect them before the subcommand.
fn for_completion(command: clap::Command) -> clap::Command {
    if !command.has_subcommands() {
        return command;
    }
    let flags = command.get_arguments().filter(|argument| !argument.is_positional());
    // Conflicts, requirements and groups may name an argument that was dropped.
    let flags = flags.map(|flag| flag.clone().conflicts_with(Reset).requires(Reset).group(Reset));
    clap::Command::new(command.get_name().to_owned())
        .about(command.get_about().cloned().unwrap_or_default())
        .version(command.get_version().map(str::to_owned).map_or(Reset, |version| Value(version.into())))
        .disable_help_subcommand(command.is_disable_help_subcommand_set())
        .args(flags)
        .subcommands(command.get_subcommands().cloned().map(for_completion))
}

pub(crate) fn run(artifact: &Artifact, command: clap::Command) -> Result<Outcome> {
    match artifact {
        Artifact::Completions { shell } => output::write(None, Colour::Unused, |out| {
            clap_complete::generate(*shell, &mut for_completion(command), "mcpwarrant", out);
            Ok(())
        })?,
        Artifact::Manual { folder } => std::fs::create_dir_all(folder)
            .and_then(|()| clap_mangen::generate_to(command, folder))
            .with_context(|| format!("cannot write into {}", folder.display()))?,
        Artifact::Schema { file } => {
            let schema = match file {
                File::Audit => mcpwarrant_guard::disk::audit::schema(),
                File::Evidence => mcpwarrant_probe::evidence::schema(),
                File::Lockfile => mcpwarrant_policy::lockfile_schema(),
                File::Plan => mcpwarrant_probe::plan::schema(),
                File::Policy => mcpwarrant_policy::policy_schema(),
                File::Report => mcpwarrant_report::json::schema(),
            };
            output::print_lines([format!("{schema:#}")])?;
        }
    }
    Ok(Outcome::Passed)
}
