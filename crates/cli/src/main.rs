//! The `mcpwarrant` binary. Each module of [`commands`] has one command's flags and steps. Most commands gather
//! [`facts`], [`judge`] them into findings, and [`publish`] a masked report.

mod command_line;
mod commands;
mod consent;
mod credentials;
mod facts;
mod files;
mod fingerprint;
mod flags;
mod git;
mod judge;
mod output;
mod paths;
mod processes;
mod publish;
mod records;
mod remote;
mod rewrite;
mod sandboxing;
mod selection;
mod target;
mod terminal;

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};
use mcpwarrant_clients::Host;
use mcpwarrant_model::report::Outcome;

use crate::processes::{INTERRUPTED_EXIT_CODE, Interrupted};

/// Checks whether an MCP server can be trusted with an agent
#[derive(Parser)]
#[command(
    version,
    max_term_width = 110,
    after_help = "Start with `mcpwarrant scan`, which checks the configs of this project and this machine.\n\n\
                  Exit codes: 0 if all passed, 1 for drift or a finding at or above --fail-on, 2 if something could not be checked."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Check client configs, saved catalogs, live servers and server code
    #[command(args_override_self = true)]
    Scan(commands::scan::Arguments),
    /// Show or save one server's tools, prompts and resources
    Inspect(commands::inspect::Arguments),
    /// Record the current state of each server in mcpwarrant.lock
    Pin(commands::pin::Arguments),
    /// Show how servers have changed since they were pinned
    Diff(commands::diff::Arguments),
    /// Find out why a server does not start or connect
    Doctor(commands::doctor::Arguments),
    /// Log in to a remote server, and store the token for the other commands
    Login(commands::login::Arguments),
    /// Revoke a stored login and delete it
    Logout(commands::logout::Arguments),
    /// Test a live server's OAuth, sessions, tenant separation and handling of hostile arguments
    Probe(Box<commands::probe::Command>),
    /// Run the probes that an evidence file recorded again, and show what changed
    Replay(Box<commands::replay::Arguments>),
    /// Decide on each server from all the evidence: approve, approve with fixes, or block
    Review(commands::review::Arguments),
    /// Review one server, and record the decision in mcpwarrant.lock
    Approve(Box<commands::approve::Arguments>),
    /// List every configured or approved server, with the state of its approval
    Inventory(commands::inventory::Arguments),
    /// Proxy a server, and enforce the lockfile and the policy while an agent uses it
    Guard(Box<commands::guard::Command>),
    /// Start a server with the secrets that `scan --fix` moved out of its config
    Run(commands::run::Arguments),
    /// Run a read-only MCP server that offers scan, review and explain to an assistant
    Serve(commands::serve::Arguments),
    /// Watch mcpwarrant catch and block a practice server that turns malicious
    Demo(commands::demo::Arguments),
    /// Run a practice server on loopback, with the security faults that you choose
    Lab(commands::lab::Arguments),
    /// Explain a rule or a probe, or list them all
    Explain(commands::explain::Arguments),
    /// Generate shell completions, manual pages or JSON schemas
    #[command(subcommand)]
    Generate(commands::generate::Artifact),
}

fn main() -> ExitCode {
    if let Some(code) = mcpwarrant_sandbox::run_if_helper() {
        return code;
    }
    ExitCode::from(match run(Cli::parse().command) {
        Ok(Outcome::Passed) => 0,
        Ok(Outcome::Failed) => 1,
        Ok(Outcome::Incomplete) => 2,
        Err(error) => {
            // Commands leave it to this line to mask and escape the text of their errors.
            terminal::tell(&format!("error: {}", output::clean(&format!("{error:#}"))));
            if error.is::<Interrupted>() { INTERRUPTED_EXIT_CODE } else { 2 }
        }
    })
}

fn run(command: Command) -> Result<Outcome> {
    let host = || Host::current().context("cannot find the working directory");
    match command {
        Command::Scan(arguments) => commands::scan::run(arguments, &host()?),
        Command::Inspect(arguments) => commands::inspect::run(arguments, &host()?),
        Command::Pin(arguments) => commands::pin::run(arguments, &host()?),
        Command::Diff(arguments) => commands::diff::run(arguments, &host()?),
        Command::Doctor(arguments) => commands::doctor::run(arguments, &host()?),
        Command::Login(arguments) => commands::login::run(arguments, &host()?),
        Command::Logout(arguments) => commands::logout::run(arguments, &host()?),
        Command::Probe(arguments) => commands::probe::run(*arguments, &host()?),
        Command::Replay(arguments) => commands::replay::run(*arguments, &host()?),
        Command::Review(arguments) => commands::review::run(arguments, &host()?),
        Command::Approve(arguments) => commands::approve::run(*arguments, &host()?),
        Command::Inventory(arguments) => commands::inventory::run(arguments, &host()?),
        Command::Guard(arguments) => commands::guard::run(*arguments, host()?),
        Command::Run(arguments) => commands::run::run(arguments, host()?),
        Command::Serve(arguments) => commands::serve::run(&arguments, host()?),
        Command::Demo(arguments) => commands::demo::run(&arguments),
        Command::Lab(arguments) => commands::lab::run(&arguments),
        Command::Explain(arguments) => commands::explain::run(&arguments),
        Command::Generate(artifact) => commands::generate::run(&artifact, Cli::command()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flag_that_another_one_names_exists() {
        Cli::command().debug_assert();
    }
}
