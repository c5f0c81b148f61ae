//! The host's side of a run's network: the model's port, the ports that are let through, and the proxy that refuses.

use std::{
    collections::HashMap,
    env,
    ffi::OsString,
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use tokio::{
    net::{TcpSocket, TcpStream},
    task::JoinSet,
};

const LOOPBACK: &str = "127.0.0.1,localhost";

#[derive(Debug)]
pub(super) struct Network {
    /// Bound and never listening. Through it Codex's own calls fail at once, under any containment.
    _dead_end: TcpSocket,
    dead_end_address: SocketAddr,
    /// The model's port on the host, where the run has its own network. It is never served, but the mock
    /// server connects to its own address to see that it is ready, and would try for a second.
    _host_port: Option<TcpListener>,
    _relays: JoinSet<()>,
    /// For each port that is let through, whether the host refused the last connection to it.
    is_dead: HashMap<u16, Arc<AtomicBool>>,
}

impl Network {
    /// `inside` are the ports in the run's own network, the model's first. Gives the one on which to serve the model.
    pub fn new(host_port: TcpListener, inside: Vec<TcpListener>) -> io::Result<(Self, TcpListener)> {
        let mut inside = inside.into_iter();
        let (model, host_port) = match inside.next() {
            Some(model) => (model, Some(host_port)),
            None => (host_port, None),
        };
        let (mut relays, mut is_dead) = (JoinSet::new(), HashMap::<_, Arc<_>>::new());
        for listener in inside {
            listener.set_nonblocking(true)?;
            let port = listener.local_addr()?.port();
            relays.spawn(relay(port, listener.try_into()?, Arc::clone(is_dead.entry(port).or_default())));
        }
        let dead_end = TcpSocket::new_v4()?;
        dead_end.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let dead_end_address = dead_end.local_addr()?;
        Ok((Self { _dead_end: dead_end, dead_end_address, _host_port: host_port, _relays: relays, is_dead }, model))
    }

    /// In the run such a port takes each connection, and only then finds that it leads nowhere.
    pub fn leads_nowhere(&self, port: u16) -> bool {
        self.is_dead.get(&port).is_some_and(|is_dead| is_dead.load(Ordering::Relaxed))
    }

    /// A run that has the host's network has its proxies too.
    pub fn proxy_variables(&self, has_network: bool) -> Vec<(String, OsString)> {
        let hosts = |name: &str| env::var_os(name).or_else(|| env::var_os(name.to_uppercase())).filter(|_| has_network);
        let mut direct = OsString::from(LOOPBACK);
        if let Some(more) = hosts("no_proxy") {
            direct.extend([",".into(), more]);
        }
        let mut variables = vec![("no_proxy", direct)];
        for name in ["http_proxy", "https_proxy", "all_proxy"] {
            let proxy =
                if has_network { hosts(name) } else { Some(format!("http://{}", self.dead_end_address).into()) };
            variables.extend(proxy.map(|proxy| (name, proxy)));
        }
        variables
            .into_iter()
            .flat_map(|(name, value)| [(name.into(), value.clone()), (name.to_uppercase(), value)])
            .collect()
    }
}

/// Joins each connection to `port` in the run to the same port on the host's loopback.
async fn relay(port: u16, listener: tokio::net::TcpListener, is_dead: Arc<AtomicBool>) {
    let mut connections = JoinSet::new();
    while let Ok((mut inside, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let is_dead = Arc::clone(&is_dead);
        connections.spawn(async move {
            let host: [SocketAddr; 2] = [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
            let outside = TcpStream::connect(&host[..]).await;
            is_dead.store(outside.is_err(), Ordering::Relaxed);
            tokio::io::copy_bidirectional(&mut inside, &mut outside?).await
        });
    }
}
