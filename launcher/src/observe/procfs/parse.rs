//! The formats of the files under `/proc`.

use std::net::{IpAddr, SocketAddr};

/// From `stat`.
#[derive(Debug, PartialEq, Eq)]
pub struct Stat {
    /// `R`, `S`, `D`, `T`, `t` or `Z`.
    pub state: char,
    /// User and system time.
    pub cpu_ms: u64,
    /// When it started, in ticks since the boot.
    pub started: Option<u64>,
    /// Its new program is not in place yet, or its old one is gone.
    pub in_exec: bool,
}

/// Parses `stat`. The name in its second field may hold anything, so fields count from the last `)`.
pub fn stat(text: &str) -> Option<Stat> {
    // Linux reports times in hundredths of a second on every architecture that etcd runs on.
    const MS_PER_TICK: u64 = 10;
    let mut fields = text.rsplit_once(')')?.1.split_ascii_whitespace();
    let state = fields.next()?.chars().next()?;
    let user: u64 = fields.nth(10)?.parse().ok()?;
    let system: u64 = fields.next()?.parse().ok()?;
    let cpu_ms = user.saturating_add(system).saturating_mul(MS_PER_TICK);
    let started = fields.nth(6).and_then(|ticks| ticks.parse().ok());
    // Where its code starts. Those who may not know are shown 1.
    Some(Stat { state, cpu_ms, started, in_exec: fields.nth(3) == Some("0") })
}

/// The number after `name` at the start of a line, as in `io` and `fdinfo`.
pub fn field(text: &str, name: &str) -> Option<u64> {
    let rest = text.lines().find_map(|line| line.strip_prefix(name))?;
    column(rest, 0)
}

/// The number in the given column, counted from 0.
pub fn column(text: &str, index: usize) -> Option<u64> {
    text.split_ascii_whitespace().nth(index)?.parse().ok()
}

/// Parses `schedstat` into the times scheduled. A kernel that does not count them shows 0.
pub fn schedstat(text: &str) -> Option<u64> {
    column(text, 2).filter(|&runs| runs > 0)
}

/// Parses `syscall` into the call's number and first argument. None for a thread that is in no call.
pub fn syscall(text: &str) -> Option<(libc::c_long, u64)> {
    let mut fields = text.split_ascii_whitespace();
    let number = fields.next()?.parse().ok().filter(|&number| number >= 0)?;
    Some((number, u64::from_str_radix(fields.next()?.strip_prefix("0x")?, 16).ok()?))
}

/// Parses a row of `net/tcp` or `net/tcp6` into its address and inode, if the socket listens.
pub fn listener(row: &str) -> Option<(SocketAddr, u64)> {
    let mut fields = row.split_ascii_whitespace();
    let (ip, port) = fields.nth(1)?.split_once(':')?;
    fields.nth(1).filter(|&state| state == "0A")?;
    // The address is printed as 32-bit words in the machine's byte order.
    let word = |hex: &[u8]| u32::from_str_radix(str::from_utf8(hex).ok()?, 16).ok();
    let words: Option<Vec<_>> = ip.as_bytes().chunks(8).map(word).collect();
    let bytes: Vec<u8> = words?.into_iter().flat_map(u32::to_ne_bytes).collect();
    let v4 = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from);
    let ip = v4.or_else(|_| <[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from)).ok()?;
    Some(((ip, u16::from_str_radix(port, 16).ok()?).into(), column(row, 9)?))
}

/// The sectors that a device has read and written, from `diskstats`.
pub fn device_sectors(diskstats: &str, major: u64, minor: u64) -> Option<u64> {
    let names_device = |row: &&str| (column(row, 0), column(row, 1)) == (Some(major), Some(minor));
    let row = diskstats.lines().find(names_device)?;
    Some(column(row, 5)?.wrapping_add(column(row, 9)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_forge_the_state() {
        let text = "7 (a) T (b) S 1 7 7 0 -1 4194560 9 0 0 0 12 30 0 0 20 0 8 0 55 1 2 3 4";
        assert_eq!(
            stat(text),
            Some(Stat { state: 'S', cpu_ms: 420, started: Some(55), in_exec: false })
        );
    }

    #[test]
    fn only_a_thread_in_a_call_has_one() {
        assert_eq!(syscall("75 0xc 0x0 0x0 0x0 0x0 0x0 0xc0 0x40\n"), Some((75, 12)));
        assert_eq!(syscall("-1 0xc000 0x40\n"), None);
        assert_eq!(syscall("running\n"), None);
    }

    #[test]
    fn listeners_of_both_families_are_read() {
        let rest = "00000000:00000000 00:00000000 00000000 0 0 4711 1";
        let row = |local: &str, state: &str| listener(&format!("0: {local} 0:0 {state} {rest}"));
        assert_eq!(row("0100007F:094D", "0A"), Some(("127.0.0.1:2381".parse().unwrap(), 4711)));
        let v6 = "00000000000000000000000001000000:094D";
        assert_eq!(row(v6, "0A"), Some(("[::1]:2381".parse().unwrap(), 4711)));
        assert_eq!(row("0100007F:094D", "01"), None);
    }

    #[test]
    fn sectors_are_those_of_the_named_device() {
        let rows = " 7 0 loop0 1 0 8 0 1 0 16 0 0 0 0\n 254 0 vda 5 0 100 0 7 0 23 0 0 0 0\n";
        assert_eq!(device_sectors(rows, 254, 0), Some(123));
        assert_eq!(device_sectors(rows, 0, 42), None);
    }
}
