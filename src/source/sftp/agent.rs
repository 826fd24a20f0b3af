//! The user's `ssh-agent`, which signs with keys that it keeps to itself.

use std::path::Path;

use russh::keys::agent::client::{AgentClient, AgentStream};

use super::transport::Transport;

pub type Agent = AgentClient<Box<dyn AgentStream + Send + Unpin>>;

/// `None` if no agent answers there. Like OpenSSH, we then go on without it.
pub async fn connect(socket: &Path, transport: &Transport) -> Option<Agent> {
    #[cfg(unix)]
    let agent = AgentClient::connect_uds(socket);
    #[cfg(windows)]
    let agent = AgentClient::connect_named_pipe(socket);
    let mut agent = agent.await.ok()?.dynamic();
    // A key that is kept for certain hosts is only used once the agent knows which this is. Older agents refuse.
    if let Some(binding) = transport.ssh.agent_session_binding() {
        let _ = agent.bind_session(binding, false).await;
    }
    Some(agent)
}
