//! Copies bytes between a client and the server that it starts: the least that any proxy costs.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};

/// `io::copy` would splice, which a proxy that reads its messages cannot.
fn copy(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    while let length @ 1.. = from.read(&mut buffer)? {
        to.write_all(&buffer[..length])?;
        to.flush()?;
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let mut words = std::env::args_os().skip(1);
    let mut child = Command::new(words.next().unwrap_or_default())
        .args(words)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    std::thread::spawn(move || copy(io::stdin(), stdin));
    copy(stdout, io::stdout())?;
    child.wait().map(drop)
}
