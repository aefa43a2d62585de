use anyhow::{Context, Result};
use mcpwarrant_lab::{FAULTS, Facts, Fault, Lab};
use mcpwarrant_model::report::Outcome;

use crate::output::{self, Colour};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Switch this fault on; can be repeated
    #[arg(long = "fault", value_name = "NAME", value_delimiter = ',', value_parser = fault)]
    faults: Vec<Chosen>,

    /// List the faults
    #[arg(long, exclusive = true)]
    list: bool,

    /// The port of the MCP server [default: a free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,

    /// Call this loopback URL as the upstream API, such as the --observer of `probe`
    #[arg(long, value_name = "URL", conflicts_with = "stdio")]
    upstream: Option<String>,

    /// Speak over standard input and output, with no authorization
    #[arg(long, conflicts_with_all = ["port", "format"])]
    stdio: bool,

    /// How to print its addresses and credentials
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,

    /// Be the --login-command for a running lab: sign in as this user, at this URL
    #[arg(long, num_args = 2, value_names = ["USER", "URL"], exclusive = true)]
    sign_in: Option<Vec<String>>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy)]
struct Chosen(&'static Fault);

fn fault(name: &str) -> Result<Chosen, &'static str> {
    FAULTS
        .iter()
        .find(|fault| fault.name == name)
        .map(Chosen)
        .ok_or("`mcpwarrant lab --list` shows the faults")
}

pub(crate) fn run(arguments: &Arguments) -> Result<Outcome> {
    let print = |text: String| output::write(None, Colour::Unused, |out| writeln!(out, "{text}"));
    let faults: Vec<_> = arguments.faults.iter().map(|chosen| chosen.0).collect();
    if let Some([user, url]) = arguments.sign_in.as_deref() {
        let stop_at =
            std::env::var("MCPWARRANT_REDIRECT_URI").context("--sign-in is for use as a --login-command")?;
        print(mcpwarrant_lab::sign_in(user, url, &stop_at)?)?;
    } else if arguments.list {
        print(
            FAULTS
                .iter()
                .map(|fault| format!("{:30}{}", fault.name, fault.effect))
                .collect::<Vec<_>>()
                .join("\n"),
        )?;
    } else if arguments.stdio {
        mcpwarrant_lab::serve_stdio(&faults)?;
    } else {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let lab = Lab::start(arguments.port, &faults, arguments.upstream.as_deref())
                .await
                .context("cannot start the lab")?;
            print(match arguments.format {
                Format::Text => guide(&lab.facts, &faults),
                Format::Json => serde_json::to_string(&lab.facts)?,
            })?;
            std::future::pending::<Result<()>>().await
        })?;
    }
    Ok(Outcome::Passed)
}

/// Its credentials are shown, since they open nothing but this process.
fn guide(facts: &Facts, faults: &[&Fault]) -> String {
    let Facts {
        url,
        issuer,
        upstream,
        token,
        other_token,
        expired_token,
        other_audience_token,
        narrow_token,
        ..
    } = facts;
    let Facts {
        client_id,
        confidential_client_id,
        client_secret,
        client_metadata_url,
        mismatched_metadata_url,
        ..
    } = facts;
    let faults: String =
        faults.iter().map(|fault| format!("# Fault `{}`: {}\n", fault.name, fault.effect)).collect();
    let state = if faults.is_empty() {
        "# It is sound; `mcpwarrant lab --list` shows the faults.\n"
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
