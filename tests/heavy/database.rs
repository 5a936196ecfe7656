//! A large database and a long WAL, written once by the etcd under test and kept under `target/`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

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
    let file = File::open(path(member)).expect("the file is ours");
    file.sync_all().expect("only clean pages can be dropped");
    posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED).expect("advice is taken");
}

/// The size of the member's database file.
pub fn size(member: &Member) -> u64 {
    path(member).metadata().expect("the member has a database").len()
}

/// The name of a key, by the order of writing.
pub fn key(index: usize) -> String {
    format!("{PREFIX}{index:08}")
}

fn path(member: &Member) -> PathBuf {
    member.data_dir().join("member/snap/db")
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
    let length = u32::try_from(transaction.len()).expect("about a megabyte").to_be_bytes();
    let body = member.work_dir().join("request");
    fs::write(&body, [&[0][..], &length, &transaction].concat()).expect("the directory is ours");
    let headers = run(Command::new("curl")
        .args(["--silent", "--show-error", "--noproxy", "*", "--http2-prior-knowledge"])
        .args(["--header", "content-type: application/grpc", "--header", "te: trailers"])
        .args(["--dump-header", "-", "--output", "/dev/null", "--data-binary"])
        .arg(format!("@{}", body.display()))
        .arg(format!("{}/etcdserverpb.KV/Txn", member.client_url())));
    assert!(headers.contains("grpc-status: 0"), "etcd refused a transaction: {headers}");
}

/// A length-delimited Protocol Buffers field.
fn field(number: u8, content: &[u8]) -> Vec<u8> {
    let mut bytes = vec![(number << 3) | 2];
    let mut length = content.len();
    while length >= 0x80 {
        bytes.push(length as u8 | 0x80);
        length >>= 7;
    }
    bytes.push(length as u8);
    bytes.extend_from_slice(content);
    bytes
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
