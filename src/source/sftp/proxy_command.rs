//! `ProxyCommand`: a process whose input and output are the socket.
//!
//! It is waited for by polling. tokio would handle SIGCHLD for that, and take the signal from Node or lose it to Node.

use std::io;
use std::pin::Pin;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use async_trait::async_trait;
use aws_lc_rs::digest::{SHA256, digest};
use futures::StreamExt;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};
use tokio_util::io::{ReaderStream, StreamReader};
use tokio_util::sync::CancellationToken;

use super::carrier::{Carrier, Route};
#[cfg(windows)]
use super::windows_job::Job;
use crate::model::{Code, Failure, Fault, Result};
use crate::net::{Dialer, Stream};
use crate::source::compression::Compression;
use crate::source::quote::quote;

/// How long a process gets to end, before the next step is taken.
const GRACE: Duration = Duration::from_millis(500);
const POLL_INTERVAL: Duration = Duration::from_millis(2);
const PIPE_BUFFER: usize = 64 << 10;
/// The cause of a failure is at the end of what a program says.
const LAST_WORDS: usize = 300;
/// A shell's statuses for a program that it cannot run or find.
const NOT_RUN: [i32; 2] = [126, 127];

pub struct ProxyCommand {
    pub shell: String,
    pub line: String,
    /// Where the line is, for a message. The line itself may hold a secret.
    pub place: String,
}

impl ProxyCommand {
    #[cfg(unix)]
    fn command(&self) -> Command {
        let mut command = Command::new(&self.shell);
        command.arg("-c").arg(format!("exec {}", self.line));
        command
    }

    #[cfg(windows)]
    fn command(&self) -> Command {
        use std::os::windows::process::CommandExt;
        let mut command = Command::new(&self.shell);
        command.args(["/d", "/s", "/c"]).raw_arg(format!("\"{}\"", self.line));
        command
    }

    fn start(&self) -> io::Result<Running> {
        let mut child = self.command().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (said, has_said_all) = Default::default();
        let process = Arc::new(Process {
            #[cfg(windows)]
            job: Job::of(&child),
            child: child.into(),
            place: self.place.clone(),
            said,
            has_said_all,
        });
        // From here on, an error ends the process too.
        let running = Running { process: process.clone(), thread: Handle::current(), stream: Mutex::default() };
        let ((stdin, stdout), stderr) = stdin.zip(stdout).zip(stderr).ok_or(io::ErrorKind::BrokenPipe)?;
        let (stdin, stdout) = (ChildStdin::from_std(stdin)?, ChildStdout::from_std(stdout)?);
        tokio::spawn(process.clone().listen(ChildStderr::from_std(stderr)?));
        let ending = futures::stream::once(async move { Err(process.error_at_end().await) });
        let output = StreamReader::new(ReaderStream::with_capacity(stdout, PIPE_BUFFER).chain(ending.boxed()));
        *running.stream.lock() = Some(Box::new(tokio::io::join(output, Input(stdin))));
        Ok(running)
    }
}

#[async_trait]
impl Route for ProxyCommand {
    async fn open(&self) -> Result<Arc<dyn Carrier>> {
        let context =
            || format!("Cannot start {} for the ProxyCommand in {}", quote(self.shell.as_bytes()), self.place);
        Ok(Arc::new(self.start().map_err(|error| Failure::caused_by(Code::Proxy, &context(), &error))?))
    }

    fn name(&self) -> Option<String> {
        let hash = digest(&SHA256, self.line.as_bytes());
        let mark: String = hash.as_ref().iter().take(8).map(|byte| format!("{byte:02x}")).collect();
        Some(format!("ProxyCommand {mark}"))
    }
}

struct Process {
    child: Mutex<Child>,
    #[cfg(windows)]
    job: Option<Job>,
    place: String,
    /// The end of its standard error.
    said: Mutex<Vec<u8>>,
    has_said_all: CancellationToken,
}

impl Process {
    async fn listen(self: Arc<Self>, stderr: ChildStderr) {
        let mut chunks = ReaderStream::new(stderr);
        while let Some(Some(Ok(chunk))) = self.has_said_all.run_until_cancelled(chunks.next()).await {
            let mut said = self.said.lock();
            said.extend(chunk);
            let excess = said.len().saturating_sub(LAST_WORDS);
            said.drain(..excess);
        }
        self.has_said_all.cancel();
    }

    /// This also reaps it.
    fn status(&self) -> io::Result<Option<ExitStatus>> {
        self.child.lock().try_wait()
    }

    async fn ends_in_time(&self) -> bool {
        let ended = async {
            while matches!(self.status(), Ok(None)) {
                sleep(POLL_INTERVAL).await;
            }
        };
        timeout(GRACE, ended).await.is_ok()
    }

    fn failed_status(&self) -> Option<ExitStatus> {
        self.status().ok()?.filter(|status| !status.success())
    }

    /// `None` if there is nothing to tell.
    fn account(&self) -> Option<String> {
        let (place, said) = (&self.place, quote(&self.said.lock()));
        let failed = self.failed_status().map(|status| format!("failed ({status})"));
        let parts: Vec<_> = failed.into_iter().chain((!said.is_empty()).then(|| format!("said \"{said}\""))).collect();
        (!parts.is_empty()).then(|| format!("The ProxyCommand in {place} {}", parts.join(" and ")))
    }

    async fn error_at_end(&self) -> io::Error {
        let _ = tokio::join!(self.ends_in_time(), timeout(GRACE, self.has_said_all.cancelled()));
        self.account().map_or(io::ErrorKind::UnexpectedEof.into(), io::Error::other)
    }

    /// As `ssh` does. The lock keeps its id from being reaped and given to another process meanwhile.
    fn hang_up(&self) {
        let mut child = self.child.lock();
        if matches!(child.try_wait(), Ok(None)) {
            #[cfg(unix)]
            let _ =
                rustix::process::kill_process(rustix::process::Pid::from_child(&child), rustix::process::Signal::HUP);
        }
    }

    fn kill(&self) {
        #[cfg(windows)]
        self.job.iter().for_each(Job::kill);
        let _ = self.child.lock().kill();
    }

    async fn reap(&self) {
        if !self.ends_in_time().await {
            self.kill();
            self.ends_in_time().await;
        }
        // A process that it started may still hold the pipe.
        self.has_said_all.cancel();
    }
}

struct Running {
    process: Arc<Process>,
    thread: Handle,
    stream: Mutex<Option<Box<dyn Stream>>>,
}

#[async_trait]
impl Carrier for Running {
    async fn dial(&self, _: &Dialer, _: &str, _: u16, _: &Compression) -> Result<Box<dyn Stream>> {
        self.stream.lock().take().ok_or_else(Failure::closed)
    }

    fn explain(&self, failure: Failure) -> Failure {
        let is_about_socket = matches!(failure.code, Code::BadResponse | Code::ConnectionFailed | Code::ConnectionLost);
        let Some(account) = self.process.account().filter(|_| is_about_socket) else { return failure };
        match self.process.failed_status().filter(|_| failure.code == Code::ConnectionLost) {
            Some(status) if status.code().is_some_and(|it| NOT_RUN.contains(&it)) => Failure::new(Code::Proxy, account),
            Some(_) => Failure::new(Code::Proxy, account).with_fault(Fault::Unreachable),
            None if failure.message.contains(&account) => failure,
            None => Failure { message: format!("{}. {account}", failure.message), ..failure },
        }
    }

    async fn close(self: Arc<Self>) {
        self.process.hang_up();
        self.process.reap().await;
    }
}

/// There is no time for grace: after an abort, Node may exit before any task runs again.
impl Drop for Running {
    fn drop(&mut self) {
        let process = self.process.clone();
        process.kill();
        self.thread.spawn(async move { process.reap().await });
    }
}

/// A write to a process that has ended seems to work, so that the next read can tell why it ended.
struct Input(ChildStdin);

impl AsyncWrite for Input {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes).map(|written| written.or(Ok(bytes.len())))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context).map(|_| Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
