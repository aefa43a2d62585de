use anyhow::{Context, Result};
use mcpwarrant_engine::{Host, LoginOptions};
use mcpwarrant_model::SafeText;
use mcpwarrant_model::report::Outcome;

use crate::output::{self, Colour};
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(mut_args = for_login)]
pub(crate) struct Arguments {
    /// Show the stored logins
    #[arg(long, exclusive = true)]
    list: bool,

    /// Add this scope to those of the stored login
    #[arg(long = "add-scope", value_name = "SCOPE", value_delimiter = ',', conflicts_with = "scopes")]
    added_scopes: Vec<String>,

    /// Print the URL, and open no browser
    #[arg(long)]
    no_browser: bool,

    #[command(flatten)]
    selection: crate::selection::Arguments,

    #[command(flatten)]
    client: crate::oauth::Arguments,
}

pub(super) fn for_login(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "targets" => argument.help("A URL, or a config with --server"),
        "actor" => argument.help("Keep the login under this name, beside others for the same server"),
        "allowed_hosts" => argument.help("Let the login reach this host, though its address is private"),
        "yes" => argument.help("Answer yes to every question"),
        "command" | "name" | "connect" | "no_sandbox" | "token_env" | "forwarded" => argument.hide(true),
        _ => argument,
    }
}

pub(super) fn print(lines: &[SafeText], if_none: &str) -> Result<Outcome> {
    output::write(None, Colour::Unused, |out| match lines {
        [] => writeln!(out, "{if_none}"),
        lines => lines.iter().try_for_each(|line| writeln!(out, "{line}")),
    })?;
    Ok(Outcome::Passed)
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let host = Host::current().context("cannot find the working directory")?;
    if arguments.list {
        return print(&mcpwarrant_engine::logins(&host)?, "no login is stored");
    }
    let options = LoginOptions {
        client: arguments.client.into(),
        added_scopes: crate::oauth::scopes(arguments.added_scopes),
        avoids_browser: arguments.no_browser,
    };
    print(
        &[mcpwarrant_engine::login(&arguments.selection.into(), &options, &host, &Terminal::default())?],
        "",
    )
}
