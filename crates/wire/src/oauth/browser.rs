//! Hands a login to the user, in a browser or through their `--login-command`, and waits for the redirect.

use std::net::{IpAddr, Ipv4Addr};
use std::process::Stdio;
use std::time::Duration;

use mcpwarrant_document::text::shorten;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;
use tokio::task::JoinSet;
use tokio::time::timeout;
use url::{Host, Url};

use super::failed;
use crate::Result;
use crate::loopback::is_loopback;
use crate::web::Params;

const MAX_REQUEST_BYTES: u64 = 64 << 10;
const PAGE: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\ncache-control: no-store\r\nconnection: close\r\n\r\n\
                    mcpwarrant has the answer. You can close this page.\n";
const NOT_FOUND: &str = "HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\nconnection: close\r\n\r\n";

/// The redirect URI of our logins, with the listener that serves it.
pub struct Callback {
    pub uri: Url,
    /// It is `None` if the URI is not on this machine. Only a login command can then report the redirect.
    listener: Option<TcpListener>,
}

impl Callback {
    /// Listens at `uri`, or at a default one. A loopback URI with no port gets a free port.
    pub async fn bind(uri: Option<&Url>) -> Result<Self> {
        let usual = || "http://127.0.0.1/callback".parse().map_err(|_| failed("no redirect URI"));
        let mut uri: Url = uri.cloned().map_or_else(usual, Ok)?;
        if uri.scheme() != "http" || !is_loopback(&uri) {
            return Ok(Self { uri, listener: None });
        }
        let address: IpAddr = match uri.host() {
            Some(Host::Ipv6(address)) => address.into(),
            Some(Host::Ipv4(address)) => address.into(),
            _ => Ipv4Addr::LOCALHOST.into(),
        };
        let listener = TcpListener::bind((address, uri.port().unwrap_or(0))).await;
        let listener = listener.map_err(|error| failed(format!("cannot listen at {uri}: {error}")))?;
        let _ = uri.set_port(listener.local_addr().ok().map(|address| address.port()));
        Ok(Self { uri, listener: Some(listener) })
    }

    /// Waits until a browser loads the redirect URI with a code or an error, and returns the URL that it loaded.
    pub async fn arrival(&self) -> Url {
        let Some(listener) = &self.listener else { return std::future::pending().await };
        // A browser opens connections that it never uses, so none may hold up the others.
        let mut visits = JoinSet::new();
        loop {
            tokio::select! {
                Ok((stream, _)) = listener.accept() => drop(visits.spawn(answer(stream, self.uri.clone()))),
                Some(visit) = visits.join_next() => if let Ok(Some(url)) = visit { return url },
                else => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }

    /// Runs `command` to log in at `url`. The command either loads our redirect URI, or prints the URL where it
    /// stopped.
    pub async fn through(
        &self,
        command: &[String],
        url: &Url,
        stop_at: &str,
        limit: Duration,
    ) -> Result<Url> {
        let (program, arguments) =
            command.split_first().ok_or_else(|| failed("the login command is empty"))?;
        let mut child = Command::new(which::which(program).unwrap_or_else(|_| program.into()));
        child.args(arguments).arg(url.as_str()).env("MCPWARRANT_REDIRECT_URI", stop_at);
        let ending = child.stdin(Stdio::null()).kill_on_drop(true).output();
        let mut arrived = None;
        let output = timeout(limit, async {
            tokio::pin!(ending);
            loop {
                tokio::select! {
                    biased;
                    url = self.arrival() => arrived = Some(url),
                    output = &mut ending => return output,
                }
            }
        });
        let output = match (output.await, arrived) {
            (_, Some(url)) => return Ok(url),
            (Ok(output), _) => output
                .map_err(|error| failed(format!("the login command `{program}` did not start: {error}")))?,
            (Err(_), _) => return Err(failed("the login command took too long; raise --timeout")),
        };
        let printed = String::from_utf8_lossy(&output.stdout);
        let last =
            printed.lines().rev().find_map(|line| line.trim().parse::<Url>().ok().filter(Url::has_host));
        last.filter(|_| output.status.success()).ok_or_else(|| {
            let log = String::from_utf8_lossy(&output.stderr);
            // A query may hold a code.
            let said = crate::error_line(&log).and_then(|line| line.split('?').next());
            let said = said.map(|line| format!(": {}", shorten(line, 200))).unwrap_or_default();
            failed(format!(
                "the login command ended ({}) without reaching {stop_at} or printing a URL{said}",
                output.status
            ))
        })
    }
}

async fn answer(stream: TcpStream, uri: Url) -> Option<Url> {
    let (mut reader, mut head) = (BufReader::new(stream).take(MAX_REQUEST_BYTES), String::new());
    while reader.read_line(&mut head).await.ok()? > 2 {}
    let url = head.strip_prefix("GET ").and_then(|rest| uri.join(rest.split(' ').next()?).ok());
    let has_answer = |url: &Url| ["code", "error"].iter().any(|name| Params::in_url(url).get(name).is_some());
    let url = url.filter(has_answer);
    let _ = reader.get_mut().write_all(if url.is_some() { PAGE } else { NOT_FOUND }.as_bytes()).await;
    url
}

/// Opens `url`, and returns whether a browser started. No shell is involved, because the server wrote the URL.
pub fn open_browser(url: &Url) -> bool {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let chosen = variable("BROWSER");
    let words: &[&str] = match &chosen {
        _ if !matches!(url.scheme(), "http" | "https") => &[],
        Some(browser) => &[browser],
        None if cfg!(windows) => &["rundll32", "url.dll,FileProtocolHandler"],
        None if variable("SSH_CONNECTION").is_some() => &[],
        None if cfg!(target_os = "macos") => &["open"],
        None if variable("DISPLAY").or(variable("WAYLAND_DISPLAY")).is_some() => &["xdg-open"],
        None => &[],
    };
    words.split_first().is_some_and(|(program, arguments)| {
        let mut browser = std::process::Command::new(program);
        browser
            .args(arguments)
            .arg(url.as_str())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // Ctrl-C is for us, and must not close the user's browser.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut browser, 0);
        browser.spawn().is_ok()
    })
}
