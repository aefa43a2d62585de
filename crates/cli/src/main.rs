//! The `mcpwarrant` binary: flags in, one command run, an exit code out.

mod commands;
mod consent;
mod credentials;
mod error;
mod facts;
mod files;
mod fingerprint;
mod flags;
mod judge;
mod oauth_client;
mod output;
mod paths;
mod processes;
mod publish;
mod records;
mod remote;
mod rewrite;
mod selection;
mod target;
mod terminal;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use mcpwarrant_model::Redactor;
use mcpwarrant_model::report::Outcome;

use crate::error::INTERRUPTED;

/// Can this MCP server be trusted with an agent?
#[derive(Parser)]
#[command(
    version,
    max_term_width = 110,
    after_help = "Start with `mcpwarrant scan`, which checks the configs of this project and this machine.\n\n\
                  Exit codes: 0 passed, 1 findings at or above --fail-on or drift, 2 something could not be checked."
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
    /// Show or save what one server offers
    Inspect(commands::inspect::Arguments),
    /// Record servers as reviewed, in mcpwarrant.lock
    Pin(commands::pin::Arguments),
    /// Show how servers have changed since they were pinned
    Diff(commands::diff::Arguments),
    /// Find out why a server does not start or connect
    Doctor(commands::doctor::Arguments),
    /// Log in to a remote server, so that every command can reach it
    Login(commands::login::Arguments),
    /// Revoke and forget a stored login
    Logout(commands::logout::Arguments),
    /// Test that a server enforces its OAuth, session and tenant boundaries, and withstands hostile arguments
    Probe(Box<commands::probe::Command>),
    /// Run the probes of an evidence file again
    Replay(Box<commands::replay::Arguments>),
    /// Weigh all the evidence, and decide: approve, approve with fixes, or block
    Review(commands::review::Arguments),
    /// Review one server, and record the decision in mcpwarrant.lock
    Approve(Box<commands::approve::Arguments>),
    /// List every server that was found or approved, and what is due
    Inventory(commands::inventory::Arguments),
    /// Hold a server to the lockfile and the policy while an agent uses it
    Guard(Box<commands::guard::Command>),
    /// Start a server with the secrets that `scan --fix` took out of its entry
    Run(commands::run::Arguments),
    /// Offer scan, review and explain to an assistant, as an MCP server that only reads
    Serve(commands::serve::Arguments),
    /// See a rug pull, a broken boundary and a block, on a practice server
    Demo(commands::demo::Arguments),
    /// Run a practice server on loopback, sound or with faults
    Lab(commands::lab::Arguments),
    /// Show a rule's or a probe's page, or list them
    Explain(commands::explain::Arguments),
    /// Write shell completions, manual pages, or the JSON schema of a file
    #[command(subcommand)]
    Generate(commands::generate::Product),
}

fn main() -> ExitCode {
    if let Some(code) = mcpwarrant_sandbox::run_if_helper() {
        return code;
    }
    let outcome = match Cli::parse().command {
        Command::Scan(arguments) => commands::scan::run(arguments),
        Command::Inspect(arguments) => commands::inspect::run(arguments),
        Command::Pin(arguments) => commands::pin::run(arguments),
        Command::Diff(arguments) => commands::diff::run(arguments),
        Command::Doctor(arguments) => commands::doctor::run(arguments),
        Command::Login(arguments) => commands::login::run(arguments),
        Command::Logout(arguments) => commands::logout::run(arguments),
        Command::Probe(arguments) => commands::probe::run(*arguments),
        Command::Replay(arguments) => commands::replay::run(*arguments),
        Command::Review(arguments) => commands::review::run(arguments),
        Command::Approve(arguments) => commands::approve::run(*arguments),
        Command::Inventory(arguments) => commands::inventory::run(arguments),
        Command::Guard(arguments) => commands::guard::run(*arguments),
        Command::Run(arguments) => commands::run::run(arguments),
        Command::Serve(arguments) => commands::serve::run(&arguments),
        Command::Demo(arguments) => commands::demo::run(&arguments),
        Command::Lab(arguments) => commands::lab::run(&arguments),
        Command::Explain(arguments) => commands::explain::run(&arguments),
        Command::Generate(product) => commands::generate::run(&product, Cli::command()),
    };
    ExitCode::from(match outcome {
        Ok(Outcome::Passed) => 0,
        Ok(Outcome::Failed) => 1,
        Ok(Outcome::Incomplete) => 2,
        Err(error) => {
            let _ = writeln!(std::io::stderr(), "error: {}", Redactor::new(&[]).clean(&format!("{error:#}")));
            if matches!(error.downcast_ref(), Some(crate::error::Error::Interrupted)) {
                INTERRUPTED
            } else {
                2
            }
        }
    })
}
