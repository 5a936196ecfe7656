//! What a data directory says of its member. Files are only read, and any read here can block.

mod bolt;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::settings::Settings;

/// That of a host name.
const NAME_LIMIT: usize = 253;

/// A member, in the database and on the peer port's `/members` alike.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Listed {
    pub id: u64,
    /// Empty until the member has started.
    #[serde(default)]
    pub name: String,
    #[serde(default, rename = "isLearner")]
    pub is_learner: bool,
    #[serde(default, rename = "peerURLs")]
    pub peer_urls: Vec<String>,
    #[serde(default, rename = "clientURLs")]
    pub client_urls: Vec<String>,
}

impl Listed {
    /// What to call it.
    pub fn label(&self) -> String {
        match (&self.name, self.peer_urls.first()) {
            (name, Some(url)) if name.is_empty() => url.chars().take(NAME_LIMIT).collect(),
            (name, _) => name.chars().take(NAME_LIMIT).collect(),
        }
    }
}

/// Who the member is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    pub member: u64,
    pub cluster: u64,
}

fn any_wal(directory: &Path) -> io::Result<Option<PathBuf>> {
    let files = fs::read_dir(directory)?.map(|file| Ok(file?.path()));
    let is_wal = |path: &PathBuf| path.extension().is_some_and(|ending| ending == "wal");
    files.into_iter().find(|path| path.as_ref().map_or(true, is_wal)).transpose()
}

/// As etcd decides whether a member has been initialised. A directory that cannot be read may hold one.
pub fn has_wal(settings: &Settings) -> bool {
    any_wal(&settings.wal_dir)
        .map_or_else(|error| error.kind() != io::ErrorKind::NotFound, |wal| wal.is_some())
}

/// Every WAL file starts with a checksum record, and then one that holds the two IDs.
pub fn identity(settings: &Settings) -> Option<Identity> {
    let mut start = [0; 128];
    File::open(any_wal(&settings.wal_dir).ok()??).ok()?.read_exact(&mut start).ok()?;
    identity_in(&start)
}

fn identity_in(wal: &[u8]) -> Option<Identity> {
    // A record has its length before it, and is padded to 8 bytes. Both are under 256 bytes.
    let second = 8 + usize::from(*wal.first()?).next_multiple_of(8);
    let mut record = wal.get(second + 8..)?.strip_prefix(&[0x08, 0x01])?;
    let mut field = |tag: u8| {
        let rest = record.strip_prefix(&[tag])?;
        let digits = &rest[..=rest.iter().take(10).position(|byte| byte & 0x80 == 0)?];
        record = &rest[digits.len()..];
        Some(digits.iter().rev().fold(0, |value, byte| (value << 7) | u64::from(byte & 0x7f)))
    };
    let (_checksum, _length) = (field(0x10)?, field(0x1a)?);
    Some(Identity { member: field(0x08)?, cluster: field(0x10)? })
}

/// The membership, as far as the member had applied it.
#[derive(Debug, Default)]
pub struct Membership {
    pub members: Vec<Listed>,
    pub removed: Vec<u64>,
}

pub fn database(settings: &Settings) -> PathBuf {
    settings.data_dir.join("member/snap/db")
}

/// As the quota counts it. The file itself is allocated ahead.
pub fn database_size(settings: &Settings) -> Option<u64> {
    Some(bolt::Database::open(&database(settings))?.size)
}

/// Whether its first pages and its list of buckets can be read.
pub fn database_begins_well(settings: &Settings) -> bool {
    bolt::Database::open(&database(settings)).is_some_and(|database| database.buckets().is_some())
}

pub fn cluster_version(settings: &Settings) -> Option<String> {
    let entries = bolt::Database::open(&database(settings))?.bucket("cluster")?;
    String::from_utf8(entries.into_iter().find(|(key, _)| key == b"clusterVersion")?.1).ok()
}

pub fn auth_is_on(settings: &Settings) -> bool {
    let entries =
        bolt::Database::open(&database(settings)).and_then(|database| database.bucket("auth"));
    entries.is_some_and(|all| all.iter().any(|(key, value)| key == b"authEnabled" && value == &[1]))
}

/// Only for a database that no etcd has open.
pub fn membership(settings: &Settings) -> Option<Membership> {
    let database = bolt::Database::open(&database(settings))?;
    let members = database.bucket("members")?.into_iter();
    let id = |(key, _): bolt::Entry| u64::from_str_radix(str::from_utf8(&key).ok()?, 16).ok();
    Some(Membership {
        members: members.flat_map(|(_, json)| serde_json::from_slice(&json)).collect(),
        removed: database.bucket("members_removed")?.into_iter().filter_map(id).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ids_are_read_from_a_whole_record_only() {
        let wal = b"\x04\0\0\0\0\0\0\x84\x08\x04\x10\0\0\0\0\0\x20\0\0\0\0\0\0\0\x08\x01\x10\xbb\x81\
            \xc7\xfc\x05\x1a\x16\x08\xcd\xd2\x91\x8b\xd2\xb8\x81\xcf\x8e\x01\x10\xb2\x98\xea\xf1\x94\
            \x83\x86\xfc\xcd\x01";
        let expected = Identity { member: 0x8e9e_05c5_2164_694d, cluster: 0xcdf8_1819_4e3a_8c32 };
        assert_eq!(identity_in(wal), Some(expected));
        assert!((0..wal.len()).all(|length| identity_in(&wal[..length]).is_none()));
    }
}
