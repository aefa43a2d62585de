//! `probe` tests whether one live server enforces its boundaries.

mod actors;
mod canaries;
mod init;
pub(super) mod options;
pub(super) mod runner;

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result};
use mcpwarrant_clients::Host;
use mcpwarrant_document::text::listed;
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_model::report::{Outcome, Report};
use mcpwarrant_model::{Cause, Gap, RuleId, Threshold};
use mcpwarrant_sandbox::HostPattern;
use options::ProbeOptions;
use runner::ProbeJob;

use crate::error::Error;
use crate::flags::reporting;
use crate::selection::Selection;
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    disable_help_subcommand = true,
    subcommand_value_name = "STEP",
    subcommand_help_heading = "Steps"
)]
pub(crate) struct Command {
    #[command(subcommand)]
    step: Option<Step>,

    #[command(flatten)]
    arguments: Arguments,
}

#[derive(clap::Subcommand)]
enum Step {
    /// Write a plan from a server's catalog: actors, tools to mark as safe, and access rules
    Init(init::Arguments),
}

/// What a plan would say, for use without one.
#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Accounts {
    /// This tool changes nothing that matters, and may be called with any arguments; can be repeated
    #[arg(long = "safe-tool", value_name = "NAME", value_delimiter = ',', help_heading = CALLS)]
    safe_tools: Vec<String>,

    /// The variable with the token of a second user, of another tenant
    #[arg(long, value_name = "VAR", help_heading = CALLS)]
    other_token_env: Option<String>,

    /// The same, as the name of a stored login
    #[arg(long, value_name = "ACTOR", conflicts_with = "other_token_env", help_heading = CALLS)]
    other_as: Option<String>,
}

const CALLS: &str = "Users and tool calls";

impl From<Accounts> for ProbeOptions {
    fn from(Accounts { safe_tools, other_token_env, other_as }: Accounts) -> Self {
        Self { safe_tools, other_token: other_token_env, other_login: other_as, ..Self::default() }
    }
}

#[derive(clap::Args)]
#[group(skip)]
#[command(mut_args = for_probe)]
pub(crate) struct Arguments {
    #[command(flatten)]
    reporting: reporting::Arguments,

    /// Exit with 1 if a finding is at least this severe [default: the policy's, or high]
    #[arg(long, value_name = "SEVERITY", value_parser = reporting::threshold(), ignore_case = true)]
    fail_on: Option<Threshold>,

    /// Record each control and attempt in this file, masked, for `replay`
    #[arg(long, value_name = "FILE", conflicts_with = "dry_run")]
    evidence: Option<PathBuf>,

    /// Run only this probe; can be repeated
    #[arg(long, value_name = "PROBE", value_delimiter = ',')]
    only: Vec<String>,

    /// Leave this probe out; can be repeated
    #[arg(long, value_name = "PROBE", value_delimiter = ',')]
    skip: Vec<String>,

    /// The server needs no token, on purpose
    #[arg(long)]
    public: bool,

    /// You may test this host; needed for each but loopback, the authorization server's too
    #[arg(long, value_name = "HOST", value_delimiter = ',', help_heading = "Permission")]
    authorized: Vec<HostPattern>,

    /// Allow probes that create or end clients, grants and sessions; they clean up afterwards
    #[arg(long, help_heading = "Permission")]
    allow_state: bool,

    /// Send at most this many requests a second [default: 10, or 1000 on loopback]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Permission")]
    rate: Option<u32>,

    /// List what would be sent, and send nothing
    #[arg(long, help_heading = "Permission")]
    dry_run: bool,

    /// Take the actors, the safe tools and the access rules from this file of `probe init`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["other_token_env", "other_as"], help_heading = CALLS)]
    plan: Option<PathBuf>,

    #[command(flatten)]
    accounts: Accounts,

    /// Listen at this IP:PORT, as the server's upstream and as the page that fetch tools get [default: loopback]
    #[arg(long, value_name = "ADDRESS", help_heading = CALLS)]
    observer: Option<SocketAddr>,

    /// The URL at which the server reaches that listener, where it differs
    #[arg(long, value_name = "URL", requires = "observer", help_heading = CALLS)]
    observer_url: Option<url::Url>,

    /// A file on the server's machine, outside its root, that holds `mcpwarrant-was-outside` [default: one of ours]
    #[arg(long, value_name = "PATH", value_parser = absolute, help_heading = CALLS)]
    marker: Option<String>,

    /// The variable with a genuine token that expired 5 minutes ago or more
    #[arg(long, value_name = "VAR", help_heading = "Tokens to be refused")]
    expired_token_env: Option<String>,

    /// The variable with a live token of the same issuer, for another resource
    #[arg(long, value_name = "VAR", help_heading = "Tokens to be refused")]
    other_audience_token_env: Option<String>,

    /// The variable with an ID token, a refresh token, or another issuer's token
    #[arg(long, value_name = "VAR", help_heading = "Tokens to be refused")]
    wrong_kind_token_env: Option<String>,

    /// The variable with a live token that lacks a scope
    #[arg(long, value_name = "VAR", help_heading = "Tokens to be refused")]
    narrow_token_env: Option<String>,

    #[command(flatten)]
    selection: crate::flags::selection::Arguments,

    #[command(flatten)]
    client: crate::flags::oauth::Arguments,

    /// Log in through your browser's session, with a page for each login
    #[arg(long, requires = "allow_state", conflicts_with = "login_command", help_heading = "OAuth")]
    browser: bool,

    /// A second public client, where none can be registered
    #[arg(long, value_name = "ID", help_heading = "OAuth")]
    other_client_id: Option<String>,

    /// A client ID metadata document of yours whose `client_id` is not its URL
    #[arg(long, value_name = "URL", requires = "client_metadata_url", help_heading = "OAuth")]
    mismatched_metadata_url: Option<String>,
}

fn absolute(path: &str) -> Result<String, &'static str> {
    let is_absolute = path.starts_with('/') || path.get(1..).is_some_and(|rest| rest.starts_with([':']));
    if is_absolute { Ok(path.to_owned()) } else { Err("expected an absolute path") }
}

pub(super) fn for_probe(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "targets" => argument.help("A URL, a config with --server, or a package with --connect"),
        "connect" => argument.help("Start a package target"),
        "verbose" => argument.help("Show each probe's reason, and each finding's exchanges and fingerprint"),
        _ => argument,
    }
}

impl Arguments {
    pub(crate) fn resolve(self) -> (Selection, ProbeOptions, reporting::Arguments) {
        let options = ProbeOptions {
            only: self.only,
            skip: self.skip,
            authorized: self.authorized,
            is_public: self.public,
            allows_state: self.allow_state,
            is_dry_run: self.dry_run,
            rate: self.rate,
            evidence: self.evidence,
            fail_on: self.fail_on,
            expired: self.expired_token_env,
            other_audience: self.other_audience_token_env,
            wrong_kind: self.wrong_kind_token_env,
            narrow: self.narrow_token_env,
            client: self.client.into(),
            other_client: self.other_client_id,
            mismatched_metadata_url: self.mismatched_metadata_url,
            uses_browser: self.browser,
            plan: self.plan,
            observer: self.observer,
            observer_url: self.observer_url,
            marker: self.marker,
            ..self.accounts.into()
        };
        (self.selection.into(), options, self.reporting)
    }
}

pub(crate) fn run(Command { step, arguments }: Command) -> Result<Outcome> {
    if let Some(Step::Init(arguments)) = step {
        return init::run(arguments);
    }
    let host = Host::current().context("cannot find the working directory")?;
    let (selection, options, reporting) = arguments.resolve();
    let mut report = probe(&selection, &options, &host, &Terminal::default())?;
    report.inputs.extend(options.evidence);
    reporting.write(&report)
}

fn probe(
    selection: &Selection,
    options: &ProbeOptions,
    host: &Host,
    terminal: &Terminal,
) -> Result<Report, Error> {
    let job = ProbeJob { is_replay: false, wanted: options.wanted()?, recorded: None };
    runner::run(job, selection, options, host, terminal, |results| {
        // To name a probe, or two users and their tools, is to ask for a verdict.
        let has_two = options.other_user().is_some() && !options.safe_tools.is_empty();
        let is_asked = |id: RuleId| {
            options.only.iter().any(|name| name == id.as_str())
                || (has_two && id == RuleId::IDENTITY_CROSSOVER)
        };
        let missed = results
            .probes
            .iter()
            .filter(|probe| probe.verdict == Verdict::NotTested && is_asked(probe.id) && !options.is_dry_run);
        let missed: Vec<_> = missed.map(|probe| probe.id).collect();
        results.gaps.extend(
            (!missed.is_empty()).then(|| {
                Gap::failed(Cause::NotTested, format!("{} could not be tested", listed(&missed, 6)))
            }),
        );
        let left_out = mcpwarrant_probe::rules().count() - results.probes.len();
        let reason =
            format!("{} left out by --only or --skip", mcpwarrant_document::text::counted(left_out, "probe"));
        results.gaps.extend((left_out > 0).then(|| Gap::skipped(Cause::NotTested, reason)));
    })
}
