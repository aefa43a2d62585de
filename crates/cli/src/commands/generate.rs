use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::Resettable::{Reset, Value};
use mcpwarrant_model::report::Outcome;

use crate::output::{self, Colour};

#[derive(clap::Subcommand)]
#[command(disable_help_subcommand = true)]
pub(crate) enum Product {
    /// Print the completion script for a shell
    Completions {
        /// The shell that will load it
        shell: clap_complete::Shell,
    },
    /// Write a manual page for each command
    Manual {
        /// Where they go, such as ~/.local/share/man/man1
        folder: PathBuf,
    },
    /// Print the JSON schema of one of our files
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

/// zsh's script looks for a step after the positional arguments, so a command that has both loses those.
fn for_completion(command: clap::Command) -> clap::Command {
    if !command.has_subcommands() {
        return command;
    }
    let flags = command.get_arguments().filter(|argument| !argument.is_positional());
    // These may name an argument that is gone.
    let flags = flags.map(|flag| flag.clone().conflicts_with(Reset).requires(Reset).group(Reset));
    clap::Command::new(command.get_name().to_owned())
        .about(command.get_about().cloned().unwrap_or_default())
        .version(command.get_version().map(str::to_owned).map_or(Reset, |version| Value(version.into())))
        .disable_help_subcommand(command.is_disable_help_subcommand_set())
        .args(flags)
        .subcommands(command.get_subcommands().cloned().map(for_completion))
}

pub(crate) fn run(product: &Product, command: clap::Command) -> Result<Outcome> {
    match product {
        Product::Completions { shell } => output::write(None, Colour::Unused, |out| {
            clap_complete::generate(*shell, &mut for_completion(command), "mcpwarrant", out);
            Ok(())
        })?,
        Product::Manual { folder } => std::fs::create_dir_all(folder)
            .and_then(|()| clap_mangen::generate_to(command, folder))
            .with_context(|| format!("cannot write into {}", folder.display()))?,
        Product::Schema { file } => {
            let schema = match file {
                File::Audit => mcpwarrant_guard::disk::audit::schema(),
                File::Evidence => mcpwarrant_probe::evidence::schema(),
                File::Lockfile => mcpwarrant_policy::lockfile_schema(),
                File::Plan => mcpwarrant_probe::plan::schema(),
                File::Policy => mcpwarrant_policy::policy_schema(),
                File::Report => mcpwarrant_report::json::schema(),
            };
            output::write(None, Colour::Unused, |out| writeln!(out, "{schema:#}"))?;
        }
    }
    Ok(Outcome::Passed)
}
