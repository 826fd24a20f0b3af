//! One server and login: where it is, what a run has learnt about it, and the steps of opening a session.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use russh::MethodKind;

use super::failures::Refusal;
use super::host_config::{HostConfig, Query};
use super::host_key::{HostKeys, Offer};
use super::identities::{self, Identity};
use super::known_hosts::is_same_kind;
use super::login::{Credential, Login};
use super::login_gate::{self, LoginGate};
use super::session::{SftpSession, Shared};
use super::settings::Settings;
use super::transport::Transport;
use super::{config_file, home};
use crate::model::{Code, Failure, Fault, Result};
use crate::net;
use crate::source::Endpoint;
use crate::source::compression::Compression;

/// OpenSSH hangs up at the sixth refusal, so a password from netrc is not kept waiting behind every key.
const KEYS_BEFORE_PASSWORD: usize = 4;

pub struct SshServer {
    settings: Arc<Settings>,
    config: HostConfig,
    host_keys: Arc<HostKeys>,
    user: String,
    password: Option<String>,
    /// Whether it is the URL's or an option, and so plainly the way in that the user means.
    is_password_given: bool,
    /// What worked for the first session. Later ones go straight to it.
    offer: OnceLock<Offer>,
    credentials: OnceLock<Vec<Credential>>,
    login_gate: LoginGate,
    shared: Arc<Shared>,
}

impl SshServer {
    /// Reads files, so it blocks.
    pub fn look_up(settings: Arc<Settings>, endpoint: Endpoint) -> Result<Self> {
        let text = |bytes| {
            String::from_utf8(bytes).map_err(|_| Failure::new(Code::InvalidItem, "An SSH login must be UTF-8 text"))
        };
        let user =
            endpoint.user.map(text).transpose()?.or_else(|| settings.user.clone().filter(|_| !endpoint.is_foreign));
        let config = config_file::look_up(Query {
            home: &settings.home,
            host: endpoint.host.trim_matches(['[', ']']),
            port: endpoint.port,
            user: user.as_deref(),
            agent_socket: settings.agent_socket.as_deref(),
        })?;
        let is_password_given = endpoint.password.is_some() || (settings.has_password && !endpoint.is_foreign);
        let login = net::Login { user: config.user.clone().map(String::into_bytes), password: endpoint.password };
        let login = settings.dialer.login(&endpoint.host, login, endpoint.is_foreign);
        Ok(Self {
            host_keys: Arc::new(HostKeys::look_up(&config, &settings.pins)?),
            user: login.user.map(text).transpose()?.unwrap_or_else(|| settings.home.user.clone()),
            password: login.password.map(text).transpose()?,
            is_password_given,
            offer: OnceLock::new(),
            credentials: OnceLock::new(),
            login_gate: LoginGate::default(),
            shared: Arc::new(Shared { compression: Compression::new(settings.compress), logins: 0.into() }),
            settings,
            config,
        })
    }

    pub async fn open(&self) -> Result<SftpSession> {
        let (dialer, HostConfig { host, port, .. }) = (&self.settings.dialer, &self.config);
        let awaits_verdict = AtomicBool::new(false);
        let steps = async {
            let since = Instant::now();
            let mut transport = self.connect().await?;
            let login = self.log_in(&mut transport, &awaits_verdict);
            let has_password = || self.credentials.get().is_some_and(|it| it.iter().any(Credential::is_password));
            self.login_gate.run(since, has_password, &awaits_verdict, login).await?;
            SftpSession::start(transport, self.shared.clone(), dialer.stall_timeout).await
        };
        let name = format!("{host} port {port}");
        dialer.in_time(&name, steps).await.map_err(|failure| match failure.code {
            Code::ConnectionFailed if awaits_verdict.load(Relaxed) && self.credentials.get().is_none() => {
                login_gate::unanswered()
            }
            // It is all that a server does to say that too many are logging in.
            Code::ConnectionLost => Failure {
                code: Code::ConnectionFailed,
                message: format!("Cannot connect to {name}. {}", failure.message),
                ..failure.with_fault(Fault::Crowded)
            },
            Code::BadResponse => failure.with_fault(Fault::Permanent),
            _ => failure,
        })
    }

    /// A server shows one of its keys on each connection. A fingerprint may be that of another.
    async fn connect(&self) -> Result<Transport> {
        let mut offer = self.offer.get().cloned().unwrap_or_else(|| self.host_keys.offer());
        let mut first_mismatch = None;
        loop {
            let compression = &self.shared.compression;
            let stream = compression.dial(&self.settings.dialer, "sftp", &self.config.host, self.config.port).await?;
            match Transport::connect(stream, self.host_keys.clone(), offer.clone(), compression.is_on()).await {
                Ok(transport) => {
                    let _ = self.offer.set(offer);
                    return Ok(transport);
                }
                Err(Refusal::HostKey(key, failure)) if self.host_keys.may_match_another_kind() => {
                    let (failure, kinds) = (first_mismatch.take().unwrap_or(failure), offer.keys.len());
                    offer.keys.retain(|kind| !is_same_kind(kind, &key.algorithm()));
                    if offer.keys.is_empty() || offer.keys.len() == kinds {
                        return Err(failure);
                    }
                    first_mismatch = Some(failure);
                }
                Err(refusal @ Refusal::Ssh(russh::Error::NoCommonAlgo { .. })) => {
                    return Err(first_mismatch.unwrap_or_else(|| refusal.into()));
                }
                Err(refusal) => return Err(refusal.into()),
            }
        }
    }

    async fn log_in(&self, transport: &mut Transport, awaits_verdict: &AtomicBool) -> Result<()> {
        let mut login = Login::new(transport, &self.user, self.config.agent_socket.as_deref(), awaits_verdict);
        let is_in = match self.credentials.get() {
            Some(credentials) => login.offer(credentials.clone()).await?,
            None => match self.offer_everything(&mut login).await {
                // Some servers answer a wrong password so, and OpenSSH too many keys. Another try could lock the account.
                Err(hang_up) if hang_up.code == Code::ConnectionLost => {
                    login.problems.push(hang_up.message);
                    false
                }
                is_in => is_in?,
            },
        };
        if !is_in {
            return Err(login.failure());
        }
        let _ = self.credentials.set(login.accepted);
        Ok(())
    }

    /// What the user gave comes before what can be found.
    async fn offer_everything(&self, login: &mut Login<'_>) -> Result<bool> {
        let password =
            self.password.iter().flat_map(|it| [Credential::Password(it.clone()), Credential::Dialogue(it.clone())]);
        let mut password: Vec<_> = password.collect();
        if let Some(key) = &self.settings.private_key {
            password.insert(0, Credential::Identity(Identity::Key(key.clone())));
            return login.offer(password).await;
        }
        if self.is_password_given && login.offer(std::mem::take(&mut password)).await? {
            return Ok(true);
        }
        let mut found = if login.allows(MethodKind::PublicKey) { self.find_keys(login).await? } else { Vec::new() };
        let turn = found.len().min(KEYS_BEFORE_PASSWORD);
        found.splice(turn..turn, password);
        found.extend(self.password.is_none().then_some(Credential::Nothing));
        login.offer(found).await
    }

    async fn find_keys(&self, login: &mut Login<'_>) -> Result<Vec<Credential>> {
        let (settings, named) = (self.settings.clone(), self.config.identity_files.clone());
        let read = move || identities::read_files(&settings.home, &named, settings.passphrase.as_deref());
        let (files, in_agent) = tokio::join!(home::off_thread(read), login.keys_in_agent());
        let (chosen, problems) = identities::choose(files?, in_agent, self.config.identities_only);
        login.problems.extend(problems);
        Ok(chosen.into_iter().map(Credential::Identity).collect())
    }
}
