use anyhow::{Context, Result};
use mcpwarrant_clients::Host;
use mcpwarrant_model::report::Outcome;

use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(mut_args = for_logout)]
pub(crate) struct Arguments {
    /// End every stored login
    #[arg(long, conflicts_with_all = ["targets", "servers", "actor"])]
    all: bool,

    #[command(flatten)]
    selection: crate::flags::selection::Arguments,
}

fn for_logout(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "actor" => argument.help("End the login of this name"),
        "allowed_hosts" => argument.hide(true),
        _ => super::login::for_login(argument),
    }
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let host = Host::current().context("cannot find the working directory")?;
    let lines =
        super::login::logout(&arguments.selection.into(), arguments.all, &host, &Terminal::default())?;
    super::login::print(&lines, "no login is stored")
}
