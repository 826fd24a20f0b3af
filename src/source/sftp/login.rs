//! Proves who the user is, in as few round trips as we can. No credential is refused twice.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use russh::client::{AuthResult, KeyboardInteractiveAuthResponse as Dialogue};
use russh::keys::agent::AgentIdentity;
use russh::keys::{Algorithm, HashAlg, PrivateKeyWithHashAlg};
use russh::{AgentAuthError, MethodKind, MethodSet};

use super::agent::{self, Agent};
use super::algorithms::Purpose;
use super::host_config::HostConfig;
use super::identities::Identity;
use super::transport::Transport;
use crate::model::{Code, Failure, Fault, Result};
use crate::source::quote::quote;

/// A dialogue may have rounds that only show text.
const MOST_ROUNDS: usize = 8;

#[derive(Clone)]
pub enum Credential {
    Identity(Identity),
    Password(String),
    /// The password, as the answer to the server's question.
    Dialogue(String),
    /// A few servers let anyone in.
    Nothing,
}

impl Credential {
    fn method(&self) -> MethodKind {
        match self {
            Self::Identity(_) => MethodKind::PublicKey,
            Self::Password(_) => MethodKind::Password,
            Self::Dialogue(_) => MethodKind::KeyboardInteractive,
            Self::Nothing => MethodKind::None,
        }
    }

    pub fn is_password(&self) -> bool {
        matches!(self, Self::Password(_) | Self::Dialogue(_))
    }
}

pub struct Login<'a> {
    transport: &'a mut Transport,
    user: &'a str,
    config: &'a HostConfig,
    agent: Option<Agent>,
    /// Whether the last thing sent was the password. It is read once a login has been dropped for taking too long.
    awaits_verdict: &'a AtomicBool,
    untried: Vec<Credential>,
    /// What the server last said that it takes. We do not spend a round trip on asking first.
    allowed: Option<MethodSet>,
    /// A server may want both a key and a password.
    pub accepted: Vec<Credential>,
    refused: Vec<Credential>,
    /// Why something that might have worked was not tried.
    pub problems: Vec<String>,
}

impl<'a> Login<'a> {
    pub fn new(
        transport: &'a mut Transport,
        user: &'a str,
        config: &'a HostConfig,
        awaits_verdict: &'a AtomicBool,
    ) -> Self {
        let (untried, accepted, refused, problems) = Default::default();
        Self {
            transport,
            user,
            config,
            agent: None,
            awaits_verdict,
            untried,
            allowed: None,
            accepted,
            refused,
            problems,
        }
    }

    /// Tries these too, and tells whether the user is now in. An error is why the server hung up.
    pub async fn offer(&mut self, credentials: impl IntoIterator<Item = Credential>) -> Result<bool> {
        self.untried.extend(credentials);
        while let Some(index) = self.untried.iter().position(|it| self.allows(it.method())) {
            let credential = self.untried.remove(index);
            self.awaits_verdict.store(credential.is_password(), Relaxed);
            let (methods, is_partial) = match self.attempt(&credential).await {
                Ok(Some(AuthResult::Success)) => {
                    self.accepted.push(credential);
                    return Ok(true);
                }
                Ok(Some(AuthResult::Failure { remaining_methods, partial_success }))
                    if !remaining_methods.is_empty() =>
                {
                    (remaining_methods, partial_success)
                }
                Ok(None) => continue,
                // With no method left, the connection ends.
                _ => {
                    self.refused.push(credential);
                    return Err(self.transport.ended().await);
                }
            };
            let was_out_of_turn = self.allowed.is_none() && !methods.contains(&credential.method());
            self.allowed = Some(methods);
            if is_partial {
                self.accepted.push(credential);
            } else if was_out_of_turn {
                self.untried.extend(Some(credential).filter(|it| !matches!(it, Credential::Nothing)));
            } else {
                self.refused.push(credential);
            }
        }
        Ok(false)
    }

    /// A refused password ends the login. Sent another way it would count against the account again, and if a key
    /// then worked, it would do so unseen in every run.
    pub fn allows(&self, method: MethodKind) -> bool {
        !self.refused.iter().any(Credential::is_password)
            && (method == MethodKind::None || self.allowed.as_ref().is_none_or(|it| it.contains(&method)))
    }

    /// Whether the server takes a password, and has not been given one.
    pub fn lacks_password(&self) -> bool {
        self.allowed.is_some()
            && !self.accepted.iter().any(Credential::is_password)
            && (self.allows(MethodKind::Password) || self.allows(MethodKind::KeyboardInteractive))
    }

    pub async fn keys_in_agent(&mut self) -> Vec<AgentIdentity> {
        self.connect_agent().await;
        let Some(agent) = &mut self.agent else { return Vec::new() };
        agent.request_identities().await.unwrap_or_default()
    }

    async fn connect_agent(&mut self) {
        if let (None, Some(socket)) = (&self.agent, &self.config.agent_socket) {
            self.agent = agent::connect(socket, self.transport).await;
        }
    }

    /// `None` if it could not be put to the server.
    async fn attempt(&mut self, credential: &Credential) -> std::result::Result<Option<AuthResult>, russh::Error> {
        let user = self.user;
        Ok(Some(match credential {
            Credential::Identity(Identity::Key(key)) => {
                let Some(hash) = self.hash_for(key.algorithm(), false).await? else { return Ok(None) };
                let key = PrivateKeyWithHashAlg::new(key.clone(), hash);
                self.transport.ssh.authenticate_publickey_direct(user, key).await?
            }
            Credential::Identity(Identity::Certified(key, certificate)) => {
                let Some(hash) = self.hash_for(key.algorithm(), true).await? else { return Ok(None) };
                let key = PrivateKeyWithHashAlg::new(key.clone(), hash);
                self.transport.ssh.authenticate_openssh_cert(user, key, (**certificate).clone()).await?
            }
            Credential::Identity(Identity::InAgent(identity)) => return self.sign_in_agent(identity).await,
            Credential::Password(password) => self.transport.ssh.authenticate_password(user, password).await?,
            Credential::Dialogue(password) => return self.answer_questions(password).await,
            Credential::Nothing => self.transport.ssh.authenticate_none(user).await?,
        }))
    }

    /// `None` if such a key may not sign for this server.
    async fn hash_for(
        &mut self,
        kind: Algorithm,
        is_certified: bool,
    ) -> std::result::Result<Option<Option<HashAlg>>, russh::Error> {
        let (algorithms, is_rsa) = (&self.config.algorithms, kind.clone().is_rsa());
        let best = if is_rsa { self.transport.ssh.best_supported_rsa_hash().await? } else { None };
        let signature = algorithms.signature(kind, is_certified, best);
        let (problem, name) = match &signature {
            Err(name) => (format!("A key was not offered, since it would sign with {name}"), name.as_str()),
            Ok(Some(_)) if best.is_none() => ("It may take an RSA key only with ssh-rsa".into(), "ssh-rsa"),
            Ok(_) => return Ok(signature.ok()),
        };
        let problem = format!("{problem}. {}", algorithms.advice(Purpose::UserKey, &[name.to_owned()]));
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
        Ok(signature.ok())
    }

    async fn sign_in_agent(
        &mut self,
        identity: &AgentIdentity,
    ) -> std::result::Result<Option<AuthResult>, russh::Error> {
        let is_certified = matches!(identity, AgentIdentity::Certificate { .. });
        let Some(hash) = self.hash_for(identity.public_key().algorithm(), is_certified).await? else { return Ok(None) };
        self.connect_agent().await;
        let (ssh, Some(agent)) = (&mut self.transport.ssh, &mut self.agent) else { return Ok(None) };
        let result = match identity.clone() {
            AgentIdentity::PublicKey { key, .. } => ssh.authenticate_publickey_with(self.user, key, hash, agent).await,
            AgentIdentity::Certificate { certificate, .. } => {
                ssh.authenticate_certificate_with(self.user, certificate, hash, agent).await
            }
        };
        match result {
            Ok(result) => Ok(Some(result)),
            Err(AgentAuthError::Send(_)) => Err(russh::Error::SendError),
            Err(AgentAuthError::Key(_)) => {
                self.problems.push("The agent refused to sign".into());
                Ok(None)
            }
        }
    }

    /// The password answers one hidden question, once. Any other question ends the login.
    async fn answer_questions(&mut self, password: &str) -> std::result::Result<Option<AuthResult>, russh::Error> {
        // Once it has been accepted, the question is for a second factor.
        let mut password = (!self.accepted.iter().any(Credential::is_password)).then(|| password.to_owned());
        let mut turn = self.transport.ssh.authenticate_keyboard_interactive_start(self.user, None).await?;
        for _ in 0..MOST_ROUNDS {
            let answers = match turn {
                Dialogue::Success => return Ok(Some(AuthResult::Success)),
                Dialogue::Failure { remaining_methods, partial_success } => {
                    return Ok(Some(AuthResult::Failure { remaining_methods, partial_success }));
                }
                Dialogue::InfoRequest { prompts, .. } => match &prompts[..] {
                    [] => Vec::new(),
                    [only] if !only.echo && password.is_some() => password.take().into_iter().collect(),
                    [first, ..] => {
                        let question = quote(first.prompt.as_bytes());
                        self.problems.push(format!("It asked \"{question}\", which cannot be answered here"));
                        break;
                    }
                },
            };
            turn = self.transport.ssh.authenticate_keyboard_interactive_respond(answers).await?;
        }
        let remaining_methods = [MethodKind::KeyboardInteractive][..].into();
        Ok(Some(AuthResult::Failure { remaining_methods, partial_success: false }))
    }

    pub fn failure(&self) -> Failure {
        let keys = self.refused.iter().filter(|it| it.method() == MethodKind::PublicKey).count();
        let keys = (keys > 0).then(|| if keys == 1 { "1 key".into() } else { format!("{keys} keys") });
        let password = self.refused.iter().any(Credential::is_password).then(|| "the password".to_owned());
        let tried: Vec<_> = keys.into_iter().chain(password).collect();
        let user = quote(self.user.as_bytes());
        let mut sentences = vec![match &tried[..] {
            [] if self.accepted.is_empty() => {
                format!("The server refused the login of {user}: there is nothing to try")
            }
            [] => format!("The server refused the login of {user}: it wants a further proof"),
            _ => format!("The server refused the login of {user} with {}", tried.join(" and ")),
        }];
        let methods: Vec<_> = self.allowed.iter().flat_map(|it| it.iter()).map(<&str>::from).collect();
        sentences.extend((!methods.is_empty()).then(|| format!("It takes {}", methods.join(" or "))));
        sentences.extend(self.problems.iter().cloned());
        Failure::new(Code::Login, sentences.join(". ")).with_fault(Fault::Untrusted)
    }
}
