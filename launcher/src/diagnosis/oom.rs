//! The kernel's count of processes that it killed for lack of memory.

use std::fs::read_to_string;

use crate::observe::procfs::parse;

/// In the launcher's cgroup, which etcd shares.
pub fn oom_kills() -> Option<u64> {
    read_to_string("/proc/self/cgroup").ok()?.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let (root, file) = match controllers {
            "" => ("/sys/fs/cgroup", "memory.events"),
            "memory" => ("/sys/fs/cgroup/memory", "memory.oom_control"),
            _ => return None,
        };
        // A container may see its own cgroup as the root, and still be told its full path.
        let text = [path, ""]
            .iter()
            .find_map(|path| read_to_string(format!("{root}{path}/{file}")).ok())?;
        parse::field(&text, "oom_kill ")
    })
}
