//! Looks a server up, with every jump host on the way to it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::carrier::{Direct, Route};
use super::config_file;
use super::hop::Hop;
use super::host_config::{HostConfig, Proxy, Query, invalid};
use super::jump::{JumpHost, at_jump_host};
use super::newcomers::Newcomers;
use super::proxy_command::ProxyCommand;
use super::server::{Context, Role, SshServer, text_of};
use super::settings::Settings;
use crate::model::Result;
use crate::net::Questions;
use crate::source::Endpoint;
use crate::source::quote::quote;

/// With `%h`, a chain can go on for ever without repeating a name.
const LONGEST_CHAIN: usize = 16;

/// One pool's.
pub struct Lookup {
    context: Arc<Context>,
    /// By the hops that lead to each, itself being the last. Servers behind the same ones share them.
    jump_hosts: Mutex<HashMap<Vec<Hop>, Weak<JumpHost>>>,
}

impl Lookup {
    pub fn new(settings: Arc<Settings>, questions: Arc<Questions>) -> Self {
        let context = Arc::new(Context { settings, questions, newcomers: Newcomers::default() });
        Self { context, jump_hosts: Mutex::default() }
    }

    /// Reads files, so it blocks.
    pub fn look_up(&self, endpoint: Endpoint) -> Result<SshServer> {
        let settings = &self.context.settings;
        let user = endpoint.user.clone().map(text_of).transpose()?;
        let user = user.or_else(|| settings.user.clone().filter(|_| !endpoint.is_foreign));
        let target = Hop { user, host: endpoint.host.trim_matches(['[', ']']).to_owned(), port: endpoint.port };
        let query = Query { jump: settings.jump.as_deref(), algorithms: &settings.algorithms, ..self.query(&target) };
        let config = config_file::look_up(query)?;
        let route = self.route(&config, &[])?;
        SshServer::new(self.context.clone(), config, Role::Listed(endpoint), route)
    }

    fn query<'a>(&'a self, Hop { user, host, port }: &'a Hop) -> Query<'a> {
        let Settings { home, agent_socket, .. } = &*self.context.settings;
        let (user, agent_socket) = (user.as_deref(), agent_socket.as_deref());
        Query { home, host, port: *port, user, agent_socket, jump: None, algorithms: &[] }
    }

    /// `behind` are the hops that are reached by way of this one.
    fn route(&self, config: &HostConfig, behind: &[&[Hop]]) -> Result<Arc<dyn Route>> {
        let Some((proxy, place)) = &config.proxy else { return Ok(Arc::new(Direct)) };
        let hops = match proxy {
            Proxy::Jump(hops) => hops,
            Proxy::Command(line) => {
                let shell = self.context.settings.shell.clone();
                return Ok(Arc::new(ProxyCommand { shell, line: line.clone(), place: place.clone() }));
            }
        };
        let Some((hop, before)) = hops.split_last() else { return Ok(Arc::new(Direct)) };
        let name = quote(hop.host.as_bytes());
        if behind.contains(&&hops[..]) {
            let name = quote(config.algorithms.host.as_bytes());
            let problem = format!("the jump hosts form a loop. Put \"ProxyJump none\" for {name} above that line");
            return Err(invalid(place, &problem));
        }
        if behind.len() == LONGEST_CHAIN {
            return Err(invalid(place, &format!("the jump hosts form a loop, or are more than {LONGEST_CHAIN}")));
        }
        // As with ssh, only the first of a list goes the way that its own settings say.
        let query = Query { jump: (!before.is_empty()).then_some(before), ..self.query(hop) };
        let config = config_file::look_up(query).map_err(|failure| at_jump_host(&name, failure))?;
        let route = self.route(&config, &[behind, &[hops]].concat())?;
        let server = SshServer::new(self.context.clone(), config, Role::JumpHost(hop.host.clone()), route);
        let server = server.map_err(|failure| at_jump_host(&name, failure))?;

        let mut known = self.jump_hosts.lock();
        known.retain(|_, host| host.strong_count() > 0);
        let new = || Arc::new(JumpHost::new(&name, server, self.context.settings.dialer.connect_timeout));
        let host = known.get(hops).and_then(Weak::upgrade).unwrap_or_else(new);
        known.insert(hops.clone(), Arc::downgrade(&host));
        Ok(host)
    }
}
