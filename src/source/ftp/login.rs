//! Logs in with few round trips, and never sends a password that has been refused.

use std::sync::Arc;

use super::command::Command;
use super::connection::FtpConnection;
use super::control::within;
use super::greeting::{greet, refused_tls};
use super::reply::{BUSY, Reply};
use super::server::FtpServer;
use crate::model::{Code, Failure, Fault, Result};

enum Stop {
    Failed(Failure),
    /// Commands that were sent together were dropped or mixed up. No password has been refused.
    Garbled,
    /// An empty one would count as a failed login.
    NoPassword,
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

type Step<T> = std::result::Result<T, Stop>;

pub async fn log_in(server: &Arc<FtpServer>) -> Result<FtpConnection> {
    // Only commands that are sent together can be garbled, and a password is given once, so this ends.
    loop {
        match attempt(server).await {
            Ok(connection) => return Ok(connection),
            Err(Stop::Garbled) => server.known.lock().pipelines = Some(false),
            Err(Stop::NoPassword) if server.ask_for_password().await? => {}
            Err(Stop::NoPassword) => {
                let failure = Failure::new(Code::Login, "The server asks for a password, and none was given");
                return Err(remember(server, failure));
            }
            Err(Stop::Failed(failure)) => return Err(explain(failure)),
        }
    }
}

fn explain(mut failure: Failure) -> Failure {
    if failure.code == Code::ConnectionLost {
        failure.fault = Fault::Crowded;
    }
    failure
}

fn check_not_refused(server: &FtpServer) -> Result<()> {
    server.known.lock().refusal.clone().map_or(Ok(()), Err)
}

async fn attempt(server: &Arc<FtpServer>) -> Step<FtpConnection> {
    let user = Command::with("USER", &server.user)?;
    let password = server.password().map(|password| Command::with("PASS", &password)).transpose()?;
    check_not_refused(server)?;
    let mut turn = server.turn_for_asked_password().await?;
    let mut connection = FtpConnection::new(server.clone(), greet(server).await?);
    check_not_refused(server)?;

    let (pipelines, wants_password) = {
        let known = server.known.lock();
        (known.pipelines, known.wants_password)
    };
    let mut commands: Vec<_> = [user].into_iter().chain(password).collect();
    if !(pipelines == Some(true) && wants_password) {
        let user = commands.remove(0);
        let reply = match pipelines {
            None => probe(&mut connection, user).await?,
            Some(_) => connection.control.ask(&user).await?,
        };
        if reply.is_done() {
            commands.clear();
        } else if !reply.wants_more() {
            return Err(refusal(server, reply).into());
        } else if commands.is_empty() {
            return Err(Stop::NoPassword);
        }
    }
    let credentials = commands.len();
    if connection.tls.is_some() {
        commands.extend(["PBSZ 0", "PROT P"].map(Command::new));
    }
    commands.extend(["OPTS UTF8 ON", "TYPE I", "PWD"].map(Command::new));
    commands.push(connection.passive_command());

    let is_together = server.pipelines();
    // Nothing follows a password that has never worked, so that no other reply is taken for the verdict on it.
    let is_one_packet = is_together && server.known.lock().has_logged_in;
    if is_one_packet {
        connection.control.send(&commands).await?;
    }
    let (credentials, setup) = commands.split_at(credentials);
    authenticate(&mut connection, credentials, is_one_packet).await.inspect_err(|stop| match stop {
        Stop::Failed(failure) if failure.code == Code::Login => turn.refuse(failure.clone()),
        _ => {}
    })?;
    turn.accept();
    if is_together && !is_one_packet {
        connection.control.send(setup).await?;
    }
    match set_up(&mut connection, setup, is_together).await {
        Err(failure) if is_together && failure.fault != BUSY => Err(Stop::Garbled),
        result => Ok(result.map(|()| connection)?),
    }
}

/// Sends USER behind FEAT, to see whether the server bears that while nothing is at stake.
async fn probe(connection: &mut FtpConnection, user: Command) -> Step<Reply> {
    let FtpConnection { control, server, grace, .. } = connection;
    control.send(&[Command::new("FEAT"), user]).await?;
    let features = control.receive().await.map_err(|failure| match failure.code {
        Code::ConnectionLost => Stop::Garbled,
        _ => failure.into(),
    })?;
    if features.code == 421 && features.says_full() {
        return Err(features.failure().into());
    }
    let reply = within(*grace, control.receive()).await.map_err(|_| Stop::Garbled)?;
    if features.wants_more() || features.code == 230 || reply.code == 211 {
        return Err(Stop::Garbled);
    }
    let mut known = server.known.lock();
    known.has_mlsd = features.is_done().then(|| features.mentions(&["mlst", "mlsd"]));
    known.pipelines.get_or_insert(true);
    Ok(reply)
}

/// `commands` end with PASS, if there are any.
async fn authenticate(connection: &mut FtpConnection, commands: &[Command], are_sent: bool) -> Step<()> {
    let FtpConnection { control, server, grace, .. } = connection;
    for (index, command) in commands.iter().enumerate() {
        let reply = if are_sent { control.receive().await } else { control.ask(command).await };
        let reply = reply.map_err(|failure| unanswered(server, failure))?;
        let is_password = index + 1 == commands.len();
        if reply.is_done() || reply.wants_more() && !is_password {
            continue;
        }
        // A server that checks passwords in the background first refuses the commands behind this one.
        let is_accepted_later = async {
            while control.is_waiting() {
                if control.receive().await?.code == 230 {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        if within(*grace, is_accepted_later).await.unwrap_or(false) {
            return Err(Stop::Garbled);
        }
        return Err(refusal(server, reply).into());
    }
    let mut known = server.known.lock();
    (known.has_logged_in, known.wants_password) = (true, !commands.is_empty());
    Ok(())
}

async fn set_up(connection: &mut FtpConnection, commands: &[Command], are_sent: bool) -> Result<()> {
    let mut replies = Vec::new();
    for command in commands {
        let control = &mut connection.control;
        let reply =
            if are_sent { within(connection.grace, control.receive()).await } else { control.ask(command).await }?;
        if reply.code == 421 {
            return Err(reply.failure());
        }
        replies.push(reply);
    }
    if let [protection @ .., _utf8, binary, folder, passive] = &replies[..] {
        if let Some(reply) = protection.last().filter(|reply| !reply.is_done()) {
            return Err(refused_tls(reply));
        }
        if !binary.is_done() {
            return Err(binary.failure());
        }
        connection.home = folder.path().filter(|path| path.starts_with(b"/")).unwrap_or_default();
        connection.prepare(passive);
    }
    Ok(())
}

fn refusal(server: &FtpServer, mut reply: Reply) -> Failure {
    let is_full = reply.says_full();
    // Some servers repeat the command that they refuse.
    let password = String::from_utf8_lossy(&server.password().unwrap_or_default()).into_owned();
    for line in reply.lines.iter_mut().filter(|_| !password.is_empty()) {
        *line = String::from_utf8_lossy(line).replace(&*password, "***").into_bytes();
    }
    if is_full {
        return reply.failure().with_fault(BUSY);
    }
    remember(
        server,
        Failure::new(Code::Login, format!("The server refused the login: {reply}")).with_status(reply.code),
    )
}

/// A hang-up or silence in answer to a password that has never worked may be a refusal.
fn unanswered(server: &FtpServer, failure: Failure) -> Failure {
    let has_logged_in = server.known.lock().has_logged_in;
    let message = match failure.code {
        Code::ConnectionLost if !has_logged_in => "The server hung up when it was given the password",
        Code::Timeout if !has_logged_in => "The server did not answer the password in time",
        _ => return failure,
    };
    remember(server, Failure::new(Code::Login, message))
}

/// Once the login has worked, a refusal may be a limit in words that we do not know. The pool weighs that.
fn remember(server: &FtpServer, refusal: Failure) -> Failure {
    let (mut known, refusal) = (server.known.lock(), refusal.with_fault(Fault::Untrusted));
    if !known.has_logged_in {
        known.refusal = Some(refusal.clone());
    }
    refusal
}
