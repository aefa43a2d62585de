//! `lab` runs a practice server, which has only the security faults that the user switches on.

use anyhow::{Context, Result};
use mcpwarrant_lab::{FAULTS, Facts, Fault, Lab};
use mcpwarrant_model::report::Outcome;

use crate::flags::reporting::TextOrJson;
use crate::output::print_lines;
use crate::processes;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Switch this fault on; can be repeated
    #[arg(long = "fault", value_name = "NAME", value_delimiter = ',', value_parser = fault)]
    faults: Vec<&'static Fault>,

    /// List the faults
    #[arg(long, exclusive = true)]
    list: bool,

    /// The port of the MCP server [default: a free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,

    /// Use this loopback URL as the server's upstream API, for example the --observer of `probe`
    #[arg(long, value_name = "URL", conflicts_with = "stdio")]
    upstream: Option<String>,

    /// Serve over standard input and output, without authorization
    #[arg(long, conflicts_with_all = ["port", "format"])]
    stdio: bool,

    /// The format in which to print the lab's addresses and credentials
    #[arg(long, value_enum, default_value_t = TextOrJson::Text)]
    format: TextOrJson,

    /// Sign in to a running lab as USER at URL; for use as a --login-command
    #[arg(long, num_args = 2, value_names = ["USER", "URL"], exclusive = true)]
    sign_in: Option<Vec<String>>,
}

fn fault(name: &str) -> Result<&'static Fault, &'static str> {
    FAULTS.iter().find(|fault| fault.name == name).ok_or("`mcpwarrant lab --list` shows the faults")
}

pub(crate) fn run(arguments: &Arguments) -> Result<Outcome> {
    let faults = &arguments.faults;
    if let Some([user, url]) = arguments.sign_in.as_deref() {
        let stop_at =
            std::env::var("MCPWARRANT_REDIRECT_URI").context("--sign-in is for use as a --login-command")?;
        print_lines([mcpwarrant_lab::sign_in(user, url, &stop_at)?])?;
    } else if arguments.list {
        print_lines(FAULTS.iter().map(|fault| format!("{:30}{}", fault.name, fault.effect)))?;
    } else if arguments.stdio {
        mcpwarrant_lab::serve_stdio(faults)?;
    } else {
        processes::runtime()?.block_on(async {
            let lab = Lab::start(arguments.port, faults, arguments.upstream.as_deref())
                .await
                .context("cannot start the lab")?;
            print_lines([match arguments.format {
                TextOrJson::Text => guide(&lab.facts, faults),
                TextOrJson::Json => serde_json::to_string(&lab.facts)?,
            }])?;
            std::future::pending::<Result<()>>().await
        })?;
    }
    Ok(Outcome::Passed)
}

/// Returns instructions for using the lab. They show its credentials, which work only for this process.
fn guide(facts: &Facts, faults: &[&Fault]) -> String {
    let Facts { url, issuer, upstream, client_id, confidential_client_id, client_secret, .. } = facts;
    let Facts { token, other_token, expired_token, other_audience_token, narrow_token, .. } = facts;
    let Facts { client_metadata_url, mismatched_metadata_url, .. } = facts;
    let faults: String =
        faults.iter().map(|fault| format!("# Fault `{}`: {}\n", fault.name, fault.effect)).collect();
    let state = if faults.is_empty() {
        "# It has no faults; `mcpwarrant lab --list` shows the faults.\n"
    } else {
        &faults
    };
    format!(
        "# The lab runs until Ctrl-C. All of this can be pasted into another shell.
{state}# MCP server: {url}
# Authorization server: {issuer}, with the clients `{client_id}` and `{confidential_client_id}`
# Upstream: {upstream}

export LAB_ALICE={token}
export LAB_BOB={other_token}
export LAB_EXPIRED={expired_token}
export LAB_OTHER_AUDIENCE={other_audience_token}
export LAB_NARROW={narrow_token}
export LAB_CLIENT_SECRET={client_secret}

mcpwarrant probe {url} --allow-state --token-env LAB_ALICE --other-token-env LAB_BOB \\
  --safe-tool whoami,list_tickets,get_ticket,search_tickets,lookup_customer,count_words,fetch_page \\
  --safe-tool list_attachments,read_attachment,open_draft,read_draft,build_report,rate_ticket,touch_ticket \\
  --narrow-token-env LAB_NARROW \\
  --expired-token-env LAB_EXPIRED --other-audience-token-env LAB_OTHER_AUDIENCE \\
  --client-metadata-url {client_metadata_url} \\
  --mismatched-metadata-url {mismatched_metadata_url}

# For path-traversal, add --marker with a temporary file that holds `mcpwarrant-was-outside`
# For token-passthrough, start the lab with --upstream http://127.0.0.1:8977 and add --observer 127.0.0.1:8977
# mcpwarrant login {url} --as bob --login-command 'mcpwarrant lab --sign-in bob'"
    )
}
