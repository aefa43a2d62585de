//! The supervisor is the helper that stays beside a server. It relays the server's connections, carries out the guard's
//! orders, bounds memory and processes, and ends all that the server has started.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitCode};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, getppid, kill_process_group};

use crate::control::{Answer, Channel, Order};
use crate::helper::{FLAG, Stage};
#[cfg(target_os = "linux")]
use crate::linux::{self, Namespaces};
use crate::restrictions::{Guarded, Restrictions};

const CHECK_INTERVAL: Duration = Duration::from_millis(200);

/// Starts the supervisor in a process group of its own, so that it can still clean up when this process is killed.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub(crate) fn start(restrictions: &Restrictions, words: &[OsString]) -> io::Result<ExitCode> {
    let mut command = helper(Stage::Supervise, words)?;
    #[cfg(target_os = "linux")]
    if restrictions.makes_namespaces {
        linux::enter_namespaces(true)?;
    }
    let status = spawn(&mut command)?.wait()?;
    Ok(ExitCode::from(exit_code(status.code(), status.signal())))
}

/// Runs the server, and returns its exit code.
pub(crate) fn supervise(restrictions: &Restrictions, words: &[OsString]) -> io::Result<ExitCode> {
    // The path of our own binary cannot be read once we have left the namespace in which it was started.
    let (parent, mut command) = (getppid(), helper(Stage::Exec, words)?);
    let channel =
        restrictions.guarded.as_ref().map(|guarded| Channel::connect(&guarded.control)).transpose()?;
    #[cfg(target_os = "linux")]
    let namespaces = Namespaces::set_up(restrictions)?;
    if cfg!(target_os = "macos") {
        command = crate::seatbelt::around(&command, restrictions);
    }
    let server = Pid::from_child(&spawn(&mut command)?);
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    let follow = move |order: &Order| -> Answer {
        #[cfg(target_os = "linux")]
        return namespaces.follow(order);
        #[cfg(not(target_os = "linux"))]
        Answer::new()
    };
    let supervisor = Arc::new(Supervisor {
        server,
        follow: Box::new(follow),
        answers: channel.as_ref().map(Channel::try_clone).transpose()?.map(Mutex::new),
    });
    if let Some((channel, guarded)) = channel.zip(restrictions.guarded.clone()) {
        let (one, other) = (supervisor.clone(), supervisor.clone());
        thread::spawn(move || one.follow_orders(channel));
        thread::spawn(move || other.watch(parent, &guarded));
    }
    let code = loop {
        // Orphans become our children, and must be waited for too.
        match rustix::process::wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == server => {
                break exit_code(status.exit_status(), status.terminating_signal());
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    };
    supervisor.clean_up();
    Ok(ExitCode::from(code))
}

fn helper(stage: Stage, words: &[OsString]) -> io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args([FLAG, stage.name()]).args(words);
    Ok(command)
}

/// Our copies of stdin and stdout are closed, so that the client notices when the server closes its own.
fn spawn(command: &mut Command) -> io::Result<Child> {
    let (child, nothing) = (command.process_group(0).spawn()?, std::fs::File::open("/dev/null")?);
    rustix::stdio::dup2_stdin(&nothing)?;
    rustix::stdio::dup2_stdout(&nothing)?;
    Ok(child)
}

fn exit_code(code: Option<i32>, signal: Option<i32>) -> u8 {
    code.or(signal.map(|signal| 128 + signal)).unwrap_or(1) as u8
}

struct Supervisor {
    server: Pid,
    /// Carries out the parts of an order that concern the namespaces.
    follow: Box<dyn Fn(&Order) -> Answer + Send + Sync>,
    answers: Option<Mutex<Channel>>,
}

impl Supervisor {
    fn answer(&self, order: &Order) {
        let answer = (self.follow)(order);
        let _ = self.answers.as_ref().map(|channel| channel.lock().map(|mut channel| channel.send(&answer)));
    }

    /// Ends the server when the guard has gone.
    fn follow_orders(&self, mut channel: Channel) {
        while let Ok(order) = channel.receive::<Order>() {
            if order.stops {
                let _ = kill_process_group(self.server, Signal::TERM);
            }
            self.answer(&order);
        }
        self.end(None)
    }

    /// Ends the server when our parent has gone, or when it goes past a limit.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    fn watch(&self, parent: Option<Pid>, limits: &Guarded) {
        while getppid() == parent {
            #[cfg(target_os = "linux")]
            if let Some(excess) = linux::excess(limits) {
                self.end(Some(&excess));
            }
            thread::sleep(CHECK_INTERVAL);
        }
        self.end(None)
    }

    fn end(&self, reason: Option<&str>) -> ! {
        let _ = reason.map(|reason| writeln!(io::stderr(), "Error: the sandbox ended it, because {reason}"));
        self.clean_up();
        std::process::exit(exit_code(None, Some(Signal::KILL.as_raw())).into())
    }

    /// A server must not be able to hide a refused connection by exiting.
    fn clean_up(&self) {
        self.answer(&Order::default());
        let _ = kill_process_group(self.server, Signal::KILL);
        #[cfg(target_os = "linux")]
        linux::kill_descendants();
    }
}
