use std::path::PathBuf;

use anyhow::{Context, Result};
use mcpwarrant_engine::Host;
use mcpwarrant_engine::run::{self, UrlOptions};
use mcpwarrant_model::report::Outcome;

pub(crate) const REMOTE: &str = "Servers at a URL";

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("server").required(true),
    after_help = "`mcpwarrant scan --fix` writes entries that start this way."
)]
pub(crate) struct Arguments {
    /// A server to reach
    #[arg(value_name = "URL", group = "server")]
    url: Option<String>,

    /// A server to start
    #[arg(last = true, value_name = "COMMAND", group = "server")]
    command: Vec<String>,

    /// Fill in each [secret:NAME] in the arguments and variables from the file NAME in this folder
    #[arg(long, value_name = "FOLDER")]
    secrets: PathBuf,

    /// Send the bearer token in this variable
    #[arg(long, value_name = "VAR", conflicts_with = "command", help_heading = REMOTE)]
    token_env: Option<String>,

    #[command(flatten)]
    remote: Remote,
}

/// The flags for a server at a URL that `guard` has too.
#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Remote {
    /// Send this header, with the value of the variable VAR or of its own name; can be repeated
    #[arg(long, value_name = "HEADER[=VAR]", requires = "url", help_heading = REMOTE)]
    header_env: Vec<String>,

    /// Speak HTTP+SSE to it from the start
    #[arg(long, requires = "url", help_heading = REMOTE)]
    sse: bool,
}

impl Remote {
    pub(crate) fn url_options(&self, token_variable: Option<String>) -> UrlOptions {
        let header = |text: &String| {
            let (header, variable) = text.split_once('=').unwrap_or((text, text));
            (header.to_owned(), variable.to_owned())
        };
        UrlOptions { headers: self.header_env.iter().map(header).collect(), token_variable, is_sse: self.sse }
    }
}

pub(crate) fn run(Arguments { url, command, secrets, token_env, remote }: Arguments) -> Result<Outcome> {
    let mut host = Host::current().context("cannot find the working directory")?;
    let is_url = url.is_some();
    let mut words = url.map_or(command, |url| vec![url]);
    run::fill(&secrets, &mut words, &mut host)?;
    if !is_url {
        std::process::exit(run::command(&words, &host)?);
    }
    let has_held = run::url(&words[0], &remote.url_options(token_env), &host)?;
    Ok(if has_held { Outcome::Passed } else { Outcome::Incomplete })
}
