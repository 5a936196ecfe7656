//! Gives each member a loopback address of its own, so that fixed ports never collide.

use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::process;
use std::sync::atomic::{AtomicU32, Ordering};

/// An address in 127.0.0.0/8 that no other test uses while this value lives.
pub(crate) struct Address {
    pub(crate) ip: Ipv4Addr,
    /// An abstract socket is a lock across processes that the kernel releases however they end.
    _claim: UnixDatagram,
}

impl Address {
    pub(crate) fn claim() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        loop {
            let serial = NEXT.fetch_add(1, Ordering::Relaxed);
            let [block, high, low] = [process::id(), serial / 250, serial].map(|n| n % 250 + 1);
            let ip = Ipv4Addr::new(127, block as u8, high as u8, low as u8);
            let name = SocketAddr::from_abstract_name(format!("etcd-launcher-tests/{ip}"));
            match UnixDatagram::bind_addr(&name.expect("a short name")) {
                Ok(claim) => return Self { ip, _claim: claim },
                Err(error) if error.kind() == ErrorKind::AddrInUse => {}
                Err(error) => panic!("cannot claim {ip}: {error}"),
            }
        }
    }
}
