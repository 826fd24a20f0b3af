//! The user's `ssh-agent`, which signs with keys that it keeps to itself.

use std::path::Path;

use russh::keys::agent::client::{AgentClient, AgentStream};

use super::transport::Transport;

pub type Agent = AgentClient<Box<dyn AgentStream + Send + Unpin>>;

/// `None` if no agent answers there. Like OpenSSH, we then go on without it.
pub async fn connect(socket: &Path, transport: &Transport) -> Option<Agent> {
    let mut agent = dial(socket).await?;
    // A key that is kept for certain hosts is only used once the agent knows which this is.
    let Some(binding) = transport.ssh.agent_session_binding() else { return Some(agent) };
    match agent.bind_session(binding, false).await {
        Ok(()) => Some(agent),
        // Older agents refuse that, and some then hang up or lose their place in the stream.
        Err(_) => dial(socket).await,
    }
}

async fn dial(socket: &Path) -> Option<Agent> {
    #[cfg(unix)]
    let agent = AgentClient::connect_uds(socket);
    #[cfg(windows)]
    let agent = AgentClient::connect_named_pipe(socket);
    Some(agent.await.ok()?.dynamic())
}
