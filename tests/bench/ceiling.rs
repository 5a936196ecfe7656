//! A server that parses nothing and sends fixed bytes. It shows what the kernel and `wrk` allow any
//! one thread on this machine.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::AsRawFd;

use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};

const ANSWER: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok\n";
const LISTENER: u64 = u64::MAX;

/// Serves until the process ends.
pub fn start() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || serve(&listener));
    address
}

fn serve(listener: &TcpListener) {
    let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC).unwrap();
    epoll.add(listener, EpollEvent::new(EpollFlags::EPOLLIN, LISTENER)).unwrap();
    let (mut streams, mut events, mut request) =
        (HashMap::new(), [EpollEvent::empty(); 128], [0; 1024]);
    loop {
        let count = epoll.wait(&mut events, EpollTimeout::NONE).unwrap_or(0);
        for key in events[..count].iter().map(EpollEvent::data) {
            if key == LISTENER {
                let (stream, _) = listener.accept().unwrap();
                let key = stream.as_raw_fd() as u64;
                epoll.add(&stream, EpollEvent::new(EpollFlags::EPOLLIN, key)).unwrap();
                streams.insert(key, stream);
                continue;
            }
            let mut stream = &streams[&key];
            if !matches!(stream.read(&mut request), Ok(1..)) || stream.write_all(ANSWER).is_err() {
                // Closing is not enough while a child that is being spawned holds a copy.
                epoll.delete(stream).unwrap();
                streams.remove(&key);
            }
        }
    }
}
