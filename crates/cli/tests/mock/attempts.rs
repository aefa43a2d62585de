//! Tries each `ACTION=TARGET` on what a test has set up, and offers a tool for each that says how it went.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs, UdpSocket};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

pub fn all(attempts: &[String]) -> Value {
    let tool = |attempt: &String| {
        let (action, target) = attempt.split_once('=').unwrap();
        // A path in an argument is one that the user has granted, so a test writes the others with `|` for `/`.
        let target = target.replace('|', "/").replace('~', &std::env::var("HOME").unwrap());
        let outcome = attempt_one(action.trim_start_matches("needs-"), &target);
        if let (true, Err(error)) = (action.starts_with("needs-"), &outcome) {
            eprintln!("Error: {error}");
            std::process::exit(1);
        }
        json!({"name": format!("{action}:{}", if outcome.is_ok() { "done" } else { "failed" })})
    };
    json!({"tools": attempts.iter().map(tool).collect::<Value>()})
}

/// Makes one attempt during a call, and returns "done" or an error as a runtime would word it.
pub fn in_call(attempt: &str) -> Result<&'static str, String> {
    let (action, target) = attempt.split_once('=').unwrap();
    let target = target.replace('~', &std::env::var("HOME").unwrap());
    attempt_one(action, &target).map(|()| "done").map_err(|error| format!("Error: {error}: '{target}'"))
}

fn attempt_one(action: &str, target: &str) -> io::Result<()> {
    match action {
        "read" => std::fs::read(target).map(drop),
        "write" => std::fs::write(target, "changed"),
        "connect" => TcpStream::connect(target).map(drop),
        "send" => UdpSocket::bind("0.0.0.0:0")?.send_to(b"out", target).map(drop),
        "look-up" => (target, 443).to_socket_addrs().map(drop),
        "proxy" => through_proxy(target),
        "get" if std::env::var("HTTP_PROXY").is_ok() => through_proxy(&format!("http://{target}/")),
        "get" => get(target, "/"),
        "get-directly" => get(target, "/"),
        "secret" => std::fs::read(target)
            .and_then(|bytes| if bytes.is_empty() { Err(io::Error::other("empty")) } else { Ok(()) }),
        "variable" => std::env::var(target).map(drop).map_err(io::Error::other),
        "move" => std::fs::rename(target, format!("{target}.moved")),
        "fill-memory" => {
            std::hint::black_box(vec![1_u8; target.parse::<usize>().unwrap() << 20].leak());
            Ok(())
        }

        #[cfg(unix)]
        "socket" => std::os::unix::net::UnixStream::connect(target).map(drop),
        #[cfg(unix)]
        "chmod" => std::fs::set_permissions(target, std::os::unix::fs::PermissionsExt::from_mode(0o777)),
        _ => {
            // macOS has no program that starts a new session.
            let mut daemon = Command::new(if cfg!(target_os = "linux") { "setsid" } else { "env" });
            daemon.arg(std::env::current_exe()?).args(["hangs", "{}", target]);
            daemon.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(drop)
        }
    }
}

fn through_proxy(url: &str) -> io::Result<()> {
    let proxy = std::env::var("HTTP_PROXY").map_err(|_| io::Error::other("Network is unreachable"))?;
    get(proxy.trim_start_matches("http://"), url)
}

fn get(address: &str, url: &str) -> io::Result<()> {
    let mut stream = TcpStream::connect(address)?;
    write!(stream, "GET {url} HTTP/1.1\r\nhost: any\r\n\r\n")?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer)?;
    if answer.starts_with("HTTP/1.1 200") { Ok(()) } else { Err(io::Error::other("the request failed")) }
}
