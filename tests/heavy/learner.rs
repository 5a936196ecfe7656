//! A learner that needs a snapshot of the large database, over a slow link.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use etcd_launcher_tests::Member;

/// The link carries one piece in each pause: at most 130 MB/s.
const PIECE: usize = 1 << 20;
const PAUSE_PER_PIECE: Duration = Duration::from_millis(8);

/// Adds a learner to the cluster of `leader`, and returns it set up but not yet started.
pub fn behind_slow_link(leader: &Member) -> Member {
    // The cached database remembers the address of the member that wrote it.
    let list = leader.etcdctl_ok(&["member", "list"]);
    let id = list.split(',').next().expect("a line starts with the ID");
    leader.etcdctl_ok(&["member", "update", id, "--peer-urls", leader.peer_url()]);

    let mut learner = crate::member("b");
    let url = slow_link(&learner);
    leader.etcdctl_ok(&["member", "add", "b", "--learner", "--peer-urls", &url]);
    learner.flag("initial-cluster", format!("{}={},b={url}", leader.name(), leader.peer_url()));
    learner.flag("initial-advertise-peer-urls", url).flag("initial-cluster-state", "existing");
    learner
}

/// Forwards a new port to the member's peer port, and returns its URL.
fn slow_link(member: &Member) -> String {
    let listener = TcpListener::bind((member.ip(), 0)).expect("the address is ours");
    let url = member.url(listener.local_addr().expect("it is bound").port());
    let target = member.peer_url().trim_start_matches("http://").to_owned();
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            // A member that is not up yet refuses, and its peer dials again.
            let Ok(far) = TcpStream::connect(&target) else { continue };
            thread::spawn(move || {
                thread::scope(|scope| {
                    scope.spawn(|| forward(&near, &far));
                    forward(&far, &near);
                });
            });
        }
    });
    url
}

fn forward(from: &TcpStream, to: &TcpStream) {
    let _ = copy_slowly(from, to);
    let _ = to.shutdown(Shutdown::Both);
}

fn copy_slowly(mut from: &TcpStream, mut to: &TcpStream) -> io::Result<()> {
    let mut piece = vec![0; PIECE];
    loop {
        let length = from.read(&mut piece)?;
        if length == 0 {
            return Ok(());
        }
        to.write_all(&piece[..length])?;
        thread::sleep(PAUSE_PER_PIECE.mul_f64(length as f64 / PIECE as f64));
    }
}
