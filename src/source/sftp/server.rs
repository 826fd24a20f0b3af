//! One server and login: where it is, what a run has learnt about it, and the steps of logging in to it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;
use russh::{AlgorithmKind, MethodKind};

use super::algorithms::Purpose;
use super::carrier::{Carrier, Route};
use super::failures::Refusal;
use super::home;
use super::host_config::HostConfig;
use super::host_key::{HostKeys, Offer};
use super::identities::{self, Identity};
use super::known_hosts::is_same_kind;
use super::login::{Credential, Login};
use super::newcomers::Newcomers;
use super::session::Shared;
use super::settings::Settings;
use super::transport::{Terms, Transport};
use super::verdict;
use crate::model::{Code, Failure, Fault, Result};
use crate::net::{self, Account, LoginGate, Questions, Turn};
use crate::source::Endpoint;
use crate::source::compression::Compression;

/// OpenSSH hangs up at the sixth refusal, so a password from netrc is not kept waiting behind every key.
const KEYS_BEFORE_PASSWORD: usize = 4;

/// What the servers of one pool have in common.
pub struct Context {
    pub settings: Arc<Settings>,
    pub questions: Arc<Questions>,
    pub newcomers: Newcomers,
}

pub enum Role {
    Listed(Endpoint),
    /// By this name. The options' login and pins are not for it.
    JumpHost(String),
}

pub struct SshServer {
    context: Arc<Context>,
    config: HostConfig,
    route: Arc<dyn Route>,
    is_jump_host: bool,
    host_keys: Arc<HostKeys>,
    user: String,
    password: Option<String>,
    /// Whether it is the URL's or an option, and so plainly the way in that the user means.
    is_password_given: bool,
    /// Whether the first login failed for want of one.
    lacks_password: AtomicBool,
    /// What worked for the first session. Later ones go straight to it.
    offer: OnceLock<Offer>,
    credentials: OnceLock<Vec<Credential>>,
    login_gate: LoginGate,
    /// The login to its jump host, for as long as the pool may try again.
    kept_carrier: Mutex<Option<Arc<dyn Carrier>>>,
    pub shared: Arc<Shared>,
}

/// What one socket's earlier tries have shown.
struct Findings {
    offer: Offer,
    first_mismatch: Option<Failure>,
    asked_password: Option<String>,
}

pub fn text_of(bytes: Vec<u8>) -> Result<String> {
    String::from_utf8(bytes).map_err(|_| Failure::new(Code::InvalidItem, "An SSH login must be UTF-8 text"))
}

impl SshServer {
    /// Reads files, so it blocks.
    pub fn new(context: Arc<Context>, config: HostConfig, role: Role, route: Arc<dyn Route>) -> Result<Self> {
        let Settings { dialer, pins, jump_pins, compress, home, .. } = &*context.settings;
        let is_jump_host = matches!(role, Role::JumpHost(_));
        let (name, password, is_foreign, pins, compress) = match role {
            Role::Listed(Endpoint { host, password, is_foreign, user, .. }) => {
                // The guard of the secrets saw only the URL's user, and not that of ~/.ssh/config.
                let is_unmeant = dialer.password_needs_user && user.is_none();
                (host, password, is_foreign || is_unmeant, pins, *compress)
            }
            // What it carries is encrypted, and does not shrink.
            Role::JumpHost(name) => (name, None, true, jump_pins, Some(false)),
        };
        let is_password_given = password.is_some() || (dialer.given_login.password.is_some() && !is_foreign);
        let login = net::Login { user: config.user.clone().map(String::into_bytes), password };
        let login = dialer.login(&name, login, is_foreign);
        Ok(Self {
            host_keys: Arc::new(HostKeys::look_up(&config, pins)?),
            user: login.user.map(text_of).transpose()?.unwrap_or_else(|| home.user.clone()),
            password: login.password.map(text_of).transpose()?,
            is_password_given,
            lacks_password: false.into(),
            offer: OnceLock::new(),
            credentials: OnceLock::new(),
            login_gate: LoginGate::default(),
            kept_carrier: Mutex::default(),
            shared: Arc::new(Shared { compression: Compression::new(compress), logins: 0.into() }),
            context,
            config,
            route,
            is_jump_host,
        })
    }

    /// Logs in, and lets `start` finish within the same time limit.
    pub async fn open<T, F: Future<Output = Result<T>>>(&self, start: impl Fn(Transport) -> F) -> Result<T> {
        let opened = self.try_everything(start).await;
        let may_pass = opened.as_ref().is_err_and(|it| !matches!(it.fault, Fault::Permanent | Fault::Untrusted));
        let needless = self.kept_carrier.lock().take_if(|_| !may_pass);
        if let Some(carrier) = needless {
            carrier.close().await;
        }
        opened
    }

    async fn open_route(&self) -> Result<Arc<dyn Carrier>> {
        let carrier = self.route.open().await?;
        *self.kept_carrier.lock() = carrier.is_shared().then(|| carrier.clone());
        Ok(carrier)
    }

    /// The user is asked between two sockets, so neither our limit nor the server's runs meanwhile.
    async fn try_everything<T, F: Future<Output = Result<T>>>(&self, start: impl Fn(Transport) -> F) -> Result<T> {
        let offer = self.offer.get().cloned().unwrap_or_else(|| self.host_keys.offer(&self.config.algorithms));
        let asked_password = self.context.questions.known_password(self.account()).filter(|_| self.may_ask());
        let mut findings = Findings { offer, first_mismatch: None, asked_password };
        let mut carrier = self.open_route().await?;
        loop {
            let mut refusal = None;
            let failure = match self.try_once(&carrier, &findings, &mut refusal, &start).await {
                Ok(started) => return Ok(started),
                Err(failure) => failure,
            };
            // The old one is kept until then, so that the login to a jump host lasts.
            let next = async {
                self.prepare_retry(failure, refusal, &mut findings).await?;
                self.open_route().await
            };
            let next = next.await;
            carrier.close().await;
            carrier = next?;
        }
    }

    /// `refusal` is set if the handshake failed.
    async fn try_once<T, F: Future<Output = Result<T>>>(
        &self,
        carrier: &Arc<dyn Carrier>,
        Findings { offer, asked_password, .. }: &Findings,
        refusal: &mut Option<Refusal>,
        start: &impl Fn(Transport) -> F,
    ) -> Result<T> {
        let (dialer, HostConfig { host, port, algorithms, .. }) = (&self.context.settings.dialer, &self.config);
        let awaits_verdict = AtomicBool::new(false);
        let steps = async {
            let (since, compression) = (Instant::now(), &self.shared.compression);
            let stream = carrier.dial(dialer, host, *port, compression).await?;
            let prefers_compression = compression.is_on_for_session(since.elapsed()).await;
            let terms = Terms {
                host_keys: self.host_keys.clone(),
                offer: offer.clone(),
                algorithms,
                prefers_compression,
                is_for_sftp: !self.is_jump_host,
            };
            let connected = Transport::connect(stream, carrier.clone(), terms).await;
            let mut transport = connected.map_err(|it| Failure::from(&*refusal.insert(it)))?;
            let _ = self.offer.set(offer.clone());
            let turn = self.turn(since, asked_password.is_some()).await?;
            let login = self.log_in(&mut transport, asked_password.as_ref(), &awaits_verdict);
            verdict::record(turn, &awaits_verdict, login).await?;
            start(transport).await
        };
        let name = format!("{host} port {port}");
        let outcome = dialer.in_time(&name, steps).await.map_err(|failure| carrier.explain(failure));
        outcome.map_err(|failure| match failure.code {
            Code::ConnectionFailed if awaits_verdict.load(Relaxed) && self.credentials.get().is_none() => {
                verdict::unanswered()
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

    async fn turn(&self, opening_since: Instant, is_asked: bool) -> Result<Turn> {
        let of_account = || self.context.questions.gate(self.account());
        if self.is_jump_host && (is_asked || self.password.is_some()) {
            // The pool sees only the servers behind it, and would let each of them send a refused password again.
            return of_account().turn_until(|| usize::MAX, None).await;
        }
        let gate = if is_asked { of_account() } else { self.login_gate.clone() };
        let has_password =
            || is_asked || self.credentials.get().is_some_and(|it| it.iter().any(Credential::is_password));
        // A password may be good only once, so the second login with it goes alone too.
        gate.turn_until(|| 1 + usize::from(has_password()), Some(opening_since)).await
    }

    /// Fails unless it has found something new to try.
    async fn prepare_retry(&self, failure: Failure, refusal: Option<Refusal>, findings: &mut Findings) -> Result<()> {
        let Context { questions, newcomers, .. } = &*self.context;
        let Findings { offer, first_mismatch, asked_password } = findings;
        let is_worth_it = match refusal {
            Some(Refusal::HostKey { key, is_new: true, .. }) => {
                let is_trusted = newcomers.admit(&self.config, &self.host_keys, *key, questions).await?;
                *offer = self.host_keys.offer(&self.config.algorithms);
                is_trusted
            }
            // A server shows one of its keys on each connection. A fingerprint may be that of another.
            Some(Refusal::HostKey { key, .. }) if self.host_keys.may_match_another_kind() => {
                let (first, kinds) = (first_mismatch.get_or_insert(failure), offer.keys.len());
                offer.keys.retain(|kind| !is_same_kind(kind, &key.algorithm()));
                return if offer.keys.is_empty() || offer.keys.len() == kinds { Err(first.clone()) } else { Ok(()) };
            }
            Some(Refusal::Ssh(russh::Error::NoCommonAlgo { kind, theirs, .. })) => {
                return Err(first_mismatch.take().unwrap_or_else(|| self.with_advice(failure, kind, &theirs)));
            }
            None if failure.code == Code::Login && asked_password.is_none() && self.may_ask() => {
                *asked_password = questions.password(self.account()).await?;
                asked_password.is_some()
            }
            _ => false,
        };
        if is_worth_it { Ok(()) } else { Err(failure) }
    }

    fn with_advice(&self, failure: Failure, kind: AlgorithmKind, theirs: &[String]) -> Failure {
        let purpose = match kind {
            AlgorithmKind::Kex => Purpose::Kex,
            AlgorithmKind::Key => Purpose::HostKey,
            AlgorithmKind::Cipher => Purpose::Cipher,
            AlgorithmKind::Mac => Purpose::Mac,
            AlgorithmKind::Compression => return failure,
        };
        Failure {
            message: format!("{}. {}", failure.message, self.config.algorithms.advice(purpose, theirs)),
            ..failure
        }
    }

    fn may_ask(&self) -> bool {
        self.config.asks_for_password && self.lacks_password.load(Relaxed)
    }

    pub fn account(&self) -> Account {
        let HostConfig { host, port, host_key_alias, .. } = &self.config;
        let account = Account::new("sftp", host, *port, self.user.as_bytes());
        Account { host_key_alias: host_key_alias.clone(), via: self.route.name(), ..account }
    }

    async fn log_in(
        &self,
        transport: &mut Transport,
        asked_password: Option<&String>,
        awaits_verdict: &AtomicBool,
    ) -> Result<()> {
        let mut login = Login::new(transport, &self.user, &self.config, awaits_verdict);
        let is_in = match self.credentials.get() {
            Some(credentials) => login.offer(credentials.clone()).await?,
            None => {
                let is_in = match self.offer_everything(&mut login, asked_password).await {
                    // Some servers answer a wrong password so, and OpenSSH too many keys. Another try could lock the account.
                    Err(hang_up) if hang_up.code == Code::ConnectionLost => {
                        login.problems.push(hang_up.message);
                        false
                    }
                    is_in => is_in?,
                };
                self.lacks_password.fetch_or(!is_in && self.password.is_none() && login.lacks_password(), Relaxed);
                is_in
            }
        };
        if !is_in {
            return Err(login.failure());
        }
        let _ = self.credentials.set(login.accepted);
        Ok(())
    }

    /// What the user gave comes before what can be found.
    async fn offer_everything(&self, login: &mut Login<'_>, asked_password: Option<&String>) -> Result<bool> {
        let known = self.password.as_ref().or(asked_password);
        let ways = |it: &String| [Credential::Password(it.clone()), Credential::Dialogue(it.clone())];
        let mut password: Vec<_> = known.into_iter().flat_map(ways).collect();
        let given_key = self.context.settings.private_key.clone().map(|key| Credential::Identity(Identity::Key(key)));
        if given_key.is_some() && !self.is_jump_host {
            return login.offer(given_key.into_iter().chain(password)).await;
        }
        if (self.is_password_given || asked_password.is_some()) && login.offer(std::mem::take(&mut password)).await? {
            return Ok(true);
        }
        let mut found = if login.allows(MethodKind::PublicKey) { self.find_keys(login).await? } else { Vec::new() };
        // A signature is good for one connection only, so a jump host gains nothing by it.
        found.extend(given_key.filter(|_| !self.config.identities_only));
        let turn = found.len().min(KEYS_BEFORE_PASSWORD);
        found.splice(turn..turn, password);
        found.extend(known.is_none().then_some(Credential::Nothing));
        login.offer(found).await
    }

    async fn find_keys(&self, login: &mut Login<'_>) -> Result<Vec<Credential>> {
        let (settings, named) = (self.context.settings.clone(), self.config.identity_files.clone());
        let read = move || identities::read_files(&settings.home, &named, settings.passphrase.as_deref());
        let (files, in_agent) = tokio::join!(home::off_thread(read), login.keys_in_agent());
        let (chosen, problems) = identities::choose(files?, in_agent, self.config.identities_only);
        login.problems.extend(problems);
        Ok(chosen.into_iter().map(Credential::Identity).collect())
    }
}
