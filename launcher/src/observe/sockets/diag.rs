//! The TCP sockets of this network namespace, from the kernel's `sock_diag`. `/proc/net/tcp` has
//! the listeners too, but at a hundred times the cost, because it walks the table of all connections.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};

use nix::sys::socket::{
    AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, socket,
};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const ESTABLISHED: u32 = 1 << 1;
const CLOSE_WAIT: u32 = 1 << 8;
const LISTEN: u32 = 1 << 10;
const HEADER: usize = 16;
const REQUEST: usize = HEADER + 56;

#[derive(Clone, Copy, Debug)]
pub struct Socket {
    /// Its own end.
    pub address: SocketAddr,
    /// Tells it from any other, accepted or not.
    pub cookie: u32,
    /// 0 for a connection that nobody has accepted.
    pub inode: u32,
    /// Bytes not read yet; for a listener, connections not accepted yet.
    pub received: u32,
    pub unsent: u32,
}

impl Socket {
    /// Whether a connection came in through this listener.
    pub fn took(&self, connection: &Self) -> bool {
        let (own, other) = (self.address, connection.address);
        own.port() == other.port() && (own.ip().is_unspecified() || own.ip() == other.ip())
    }
}

pub struct Diag(OwnedFd);

impl Diag {
    pub fn open() -> io::Result<Self> {
        let (family, protocol) = (AddressFamily::Netlink, SockProtocol::NetlinkSockDiag);
        Ok(Self(socket(family, SockType::Datagram, SockFlag::SOCK_CLOEXEC, protocol)?))
    }

    pub fn listeners(&self, ipv6: bool) -> io::Result<Vec<Socket>> {
        self.list(ipv6, LISTEN)
    }

    /// Takes milliseconds.
    pub fn connections(&self, ipv6: bool) -> io::Result<Vec<Socket>> {
        self.list(ipv6, ESTABLISHED | CLOSE_WAIT)
    }

    /// The kernel makes its answer during the calls, so none of them waits.
    fn list(&self, ipv6: bool, states: u32) -> io::Result<Vec<Socket>> {
        let family = if ipv6 { libc::AF_INET6 } else { libc::AF_INET };
        let mut request = [
            &(REQUEST as u32).to_ne_bytes()[..],
            &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
            &((libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16).to_ne_bytes(),
            &[0; 8],
            &[family as u8, libc::IPPROTO_TCP as u8, 0, 0],
            &states.to_ne_bytes(),
        ]
        .concat();
        request.resize(REQUEST, 0);
        send(self.0.as_raw_fd(), &request, MsgFlags::MSG_DONTWAIT)?;
        let (mut buffer, mut found) = ([0; 8192], Vec::new());
        loop {
            let length = recv(self.0.as_raw_fd(), &mut buffer, MsgFlags::MSG_DONTWAIT)?;
            let mut rest = &buffer[..length];
            while let Some((message, next)) = word(rest, 0).and_then(|size| {
                rest.split_at_checked((size as usize).max(HEADER).next_multiple_of(4))
            }) {
                let kind = i32::from(u16::from_ne_bytes([message[4], message[5]]));
                if kind == libc::NLMSG_DONE || kind == libc::NLMSG_ERROR {
                    return match word(message, HEADER).unwrap_or_default() as i32 {
                        0 => Ok(found),
                        error => Err(io::Error::from_raw_os_error(-error)),
                    };
                }
                found.extend(parse(&message[HEADER..], ipv6));
                rest = next;
            }
        }
    }
}

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// From an `inet_diag_msg`.
fn parse(body: &[u8], ipv6: bool) -> Option<Socket> {
    let port = u16::from_be_bytes(*body.get(4..)?.first_chunk()?);
    let ip = match ipv6 {
        true => IpAddr::from(*body.get(8..)?.first_chunk::<16>()?),
        false => IpAddr::from(*body.get(8..)?.first_chunk::<4>()?),
    };
    let (received, unsent, inode) = (word(body, 56)?, word(body, 60)?, word(body, 68)?);
    Some(Socket { address: (ip, port).into(), cookie: word(body, 44)?, inode, received, unsent })
}
