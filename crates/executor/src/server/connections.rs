//! Which connections commands may make.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use super::notices::Notices;
use crate::access::{Access, AccessRules, Network};
use crate::os::{self, Peer};

/// The metadata services that are not at a link-local address: Alibaba's, and those of AWS and Google over IPv6.
const METADATA: [IpAddr; 3] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];
/// Some clouds and clusters have their name server there too.
const DNS: u16 = 53;

/// Holds the calling thread's commands to `rules`, where Landlock does not.
pub fn guard(rules: &AccessRules, notices: &Arc<Notices>) {
    let guards_hosts = rules.network == Network::Open && !rules.link_local;
    let guards_files = !os::guards_socket_files();
    if !guards_hosts && !guards_files {
        return;
    }
    let rules = rules.clone();
    let notices = notices.clone();
    let began = SystemTime::now();
    // It fails if something further out is watching already, such as another nac.
    let _ = os::watch_connections(move |peer| match peer {
        Peer::Host(host) if guards_hosts && is_link_local(host) => {
            let help = "the user can allow it with `sandbox.link_local` in the job";
            notices.add(format!("the sandbox keeps commands from the link-local address {}; {help}", host.ip()));
            false
        }
        Peer::Host(_) => true,
        Peer::File(socket) => !guards_files || may_reach(&rules, socket, began),
    });
}

fn is_link_local(host: &SocketAddr) -> bool {
    let address = host.ip().to_canonical();
    let is_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    (is_local || METADATA.contains(&address)) && host.port() != DNS
}

/// Whether `socket` is open to commands, or may be one of their own: made since they `began`, where they can write.
fn may_reach(rules: &AccessRules, socket: &Path, began: SystemTime) -> bool {
    // One that is missing gets the kernel's own error.
    let Ok(real) = socket.canonicalize() else { return true };
    // A file's time comes from a clock that may lag by a tick.
    let is_recent = |made: SystemTime| made + std::time::Duration::from_millis(10) >= began;
    let is_new = real.metadata().and_then(|it| it.created().or_else(|_| it.modified())).is_ok_and(is_recent);
    rules.sockets.iter().any(|open| real.starts_with(open)) || (is_new && rules.at(&real) == Access::Write)
}

#[cfg(test)]
mod tests {
    use std::io::ErrorKind;
    use std::net::{TcpListener, TcpStream};
    use std::os::unix::net::{UnixListener, UnixStream};
    use std::time::Duration;

    use super::*;

    #[test]
    fn link_local_addresses_are_known_in_every_spelling() {
        let is_refused = |host: &str| is_link_local(&host.parse().unwrap());
        let refused = ["169.254.169.254:80", "169.254.0.1:443", "[::ffff:169.254.1.1]:80", "[fe80::1]:80"];
        assert!(refused.into_iter().chain(["[fd00:ec2::254]:80", "100.100.100.200:80"]).all(is_refused));
        let others = ["127.0.0.1:80", "169.253.0.1:80", "10.0.0.1:80", "[::1]:80", "169.254.169.254:53"];
        assert!(!others.into_iter().any(is_refused));
    }

    #[test]
    fn a_refused_host_is_closed_to_the_thread_and_its_commands_and_others_stay_open() {
        let servers = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [closed, open] = servers.each_ref().map(|server| server.local_addr().unwrap());
        let try_both = move || {
            os::watch_connections(move |peer| !matches!(peer, Peer::Host(host) if *host == closed)).unwrap();
            assert_eq!(TcpStream::connect(closed).unwrap_err().kind(), ErrorKind::PermissionDenied);
            let reaches = |host: SocketAddr| {
                let line = format!(": 2>/dev/null >/dev/tcp/127.0.0.1/{}", host.port());
                std::process::Command::new("bash").args(["-c", &line]).status().unwrap().success()
            };
            assert!(reaches(open) && !reaches(closed));
        };
        std::thread::spawn(try_both).join().unwrap();
    }

    #[test]
    fn without_landlock_only_a_commands_own_sockets_and_named_ones_are_open() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let _earlier = ["agent", "named"].map(|name| UnixListener::bind(top.join(name)).unwrap());
        std::os::unix::fs::symlink(top.join("agent"), top.join("link")).unwrap();
        std::thread::sleep(Duration::from_millis(30));
        let paths = [(top.clone(), Access::Write)].into();
        let rules = AccessRules { paths, sockets: vec![top.join("named")], network: Network::Open, link_local: false };
        let try_all = move || {
            let began = SystemTime::now();
            os::watch_connections(move |peer| matches!(peer, Peer::File(it) if may_reach(&rules, it, began))).unwrap();
            let _own = UnixListener::bind(top.join("own")).unwrap();
            let reached = ["agent", "link", "named", "own"].map(|name| UnixStream::connect(top.join(name)).is_ok());
            assert_eq!(reached, [false, false, true, true]);
        };
        std::thread::spawn(try_all).join().unwrap();
    }
}
