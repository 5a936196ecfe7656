//! A large database and a long WAL, written once by the etcd under test and kept under `target/`.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use etcd_launcher_tests::grpc::{field, frame};
use etcd_launcher_tests::{Member, etcd_version};
use nix::fcntl::{Flock, FlockArg, PosixFadviseAdvice, posix_fadvise};

use crate::run;

const TRANSACTIONS: usize = 1100;
const KEYS_PER_TRANSACTION: usize = 2000;
const VALUE: [u8; 400] = [b'x'; 400];

/// How many keys the large database holds.
pub const KEYS: usize = TRANSACTIONS * KEYS_PER_TRANSACTION;
/// How many keys the long WAL writes.
pub const WAL_KEYS: usize = KEYS / 2;
/// What every key starts with.
pub const PREFIX: &str = "key/";

/// Gives an only member a database of over 1 GB, with next to nothing to replay.
pub fn give_large_database(member: &Member) {
    copy(&cache().join("database"), &member.data_dir());
    assert!(size(member) > 1_000_000_000, "the database has only {} bytes", size(member));
}

/// Gives an only member a long WAL, none of which it has applied.
pub fn give_long_wal(member: &Member) {
    copy(&cache().join("wal"), &member.data_dir());
}

/// Drops the member's database from the page cache.
pub fn evict(member: &Member) {
    let file = File::open(member.database()).expect("the file is ours");
    file.sync_all().expect("only clean pages can be dropped");
    posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED).expect("advice is taken");
}

/// Takes the database out of the memory of a running etcd, as memory pressure would.
#[allow(unsafe_code)]
pub fn page_out(member: &Member) {
    let (etcd, file) = (member.etcd(), member.database().display().to_string());
    let (maps, before) = (etcd.file("maps"), etcd.resident_kib());
    let line = maps.lines().find(|line| line.ends_with(&file)).expect("the database is mapped");
    let start = usize::from_str_radix(line.split('-').next().expect("a range"), 16);
    let size = size(member);
    let range = libc::iovec { iov_base: start.expect("hex") as *mut _, iov_len: size as usize };
    File::open(&file).and_then(|file| file.sync_all()).expect("only clean pages can be dropped");
    // SAFETY: `range` outlives the call and names memory of another process, whose content the
    // advice does not change. The descriptor is opened and closed here.
    let advised = unsafe {
        let process = libc::syscall(libc::SYS_pidfd_open, etcd.pid, 0);
        let advised = libc::syscall(
            libc::SYS_process_madvise,
            process,
            &range,
            1usize,
            libc::MADV_PAGEOUT,
            0,
        );
        libc::close(process as i32);
        advised
    };
    assert!(advised > 0, "process_madvise: {}", io::Error::last_os_error());
    evict(member);
    let freed = before.saturating_sub(etcd.resident_kib()) * 1024;
    assert!(freed > size / 2, "only {freed} of {size} bytes left its memory");
}

/// The size of the member's database file.
pub fn size(member: &Member) -> u64 {
    member.database().metadata().expect("the member has a database").len()
}

/// The name of a key, by the order of writing.
pub fn key(index: usize) -> String {
    format!("{PREFIX}{index:08}")
}

fn cache() -> PathBuf {
    let (major, minor, patch) = etcd_version();
    let name = format!("etcd-{major}.{minor}.{patch}-{KEYS}-keys");
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::create_dir_all(&cache).expect("target/ is writable");
    let lock = File::open(&cache).expect("it was just made");
    let _lock = Flock::lock(lock, FlockArg::LockExclusive).expect("a lock");
    let complete = cache.join("complete");
    if !complete.exists() {
        let start = Instant::now();
        generate(&cache);
        fs::write(complete, "").expect("target/ is writable");
        eprintln!("wrote {} in {:.0?}", cache.display(), start.elapsed());
    }
    cache
}

fn generate(cache: &Path) {
    for leftover in ["wal", "database"] {
        let _ = fs::remove_dir_all(cache.join(leftover));
    }
    let mut member = Member::new("a");
    member.flag("data-dir", cache.join("database").display()).flag("unsafe-no-fsync", true);
    // The only raft snapshot falls among the last few transactions.
    member.flag("snapshot-count", TRANSACTIONS).flag("max-txn-ops", KEYS_PER_TRANSACTION);
    member.env("GOGC", 400).bare(true).start().wait_etcd();
    let wal = member.data_dir().join("member/wal");
    for first in (0..KEYS).step_by(KEYS_PER_TRANSACTION) {
        if first == WAL_KEYS {
            // One more entry, so that the WAL records the commit of all before it.
            member.etcdctl_ok(&["put", "end", "of the long WAL"]);
            copy(&wal, &cache.join("wal/member/wal"));
        }
        put_keys(&member, first);
    }
    member.etcdctl_ok(&["put", "end", "of the large database"]);
    member.stop();
    purge(&wal);
}

/// Writes one transaction as gRPC: the JSON gateway would spend minutes on decoding a gigabyte.
fn put_keys(member: &Member, first: usize) {
    let put = |index| field(2, &[field(1, key(index).as_bytes()), field(2, &VALUE)].concat());
    let puts = (first..first + KEYS_PER_TRANSACTION).map(|index| field(2, &put(index)));
    let transaction = puts.collect::<Vec<_>>().concat();
    let body = member.work_dir().join("request");
    fs::write(&body, frame(&transaction)).expect("the directory is ours");
    let headers = run(Command::new("curl")
        .args(["--silent", "--show-error", "--noproxy", "*", "--http2-prior-knowledge"])
        .args(["--header", "content-type: application/grpc", "--header", "te: trailers"])
        .args(["--dump-header", "-", "--output", "/dev/null", "--data-binary"])
        .arg(format!("@{}", body.display()))
        .arg(format!("{}/etcdserverpb.KV/Txn", member.client_url())));
    assert!(headers.contains("grpc-status: 0"), "etcd refused a transaction: {headers}");
}

/// Removes the WAL files from before the raft snapshot, as etcd would in time.
fn purge(wal: &Path) {
    let entries = fs::read_dir(wal).expect("the directory is ours").flatten();
    let mut files: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "wal"));
    files.sort();
    for file in files.iter().rev().skip(2) {
        fs::remove_file(file).expect("the file is ours");
    }
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).expect("the directory is ours");
    run(Command::new("cp").args(["--archive", "--no-target-directory"]).args([from, to]));
}
