use anyhow::{Context, Result};
use mcpwarrant_engine::{Approving, Host, Selection};
use mcpwarrant_model::report::Outcome;

use crate::selection::Locked;
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(mut_arg("servers", |flag| flag.hide(true).conflicts_with("server")))]
pub(crate) struct Arguments {
    /// The server's name in its config
    server: String,

    /// Who approves it [default: your user name]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    reviewer: Option<String>,

    /// Who makes it [default: as the policy says]
    #[arg(long, value_name = "NAME")]
    vendor: Option<String>,

    /// Why; without one, a block is not overridden
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,

    /// A term of the approval, beside those of the review; can be repeated
    #[arg(long = "restriction", value_name = "TEXT")]
    restrictions: Vec<String>,

    #[command(flatten)]
    evidence: super::review::Evidence,

    #[command(flatten)]
    reporting: crate::reporting::Arguments,

    #[command(flatten)]
    selection: Locked,
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let host = Host::current().context("cannot find the working directory")?;
    let Arguments { server, vendor, reason, restrictions, .. } = arguments;
    let user = || ["USER", "USERNAME"].into_iter().find_map(|name| host.variable(name)).map(str::to_owned);
    let reviewer = arguments.reviewer.or_else(user).context("say who approves it, with --reviewer")?;
    let mut selection = Selection::from(arguments.selection);
    let reviewing = arguments.evidence.added_to(&mut selection);
    let approving = Approving { server, reviewer, vendor, reason, restrictions };
    arguments.reporting.write(&mcpwarrant_engine::approve(
        &selection,
        &reviewing,
        &approving,
        &host,
        &Terminal::default(),
    )?)
}
