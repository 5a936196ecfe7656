//! Clusters for the truth table, with a member in each role.

use std::fmt;

use crate::{Cluster, Member, PATIENCE, ensure, poll_until};

/// A member's place in its cluster.
#[allow(missing_docs)]
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Leader,
    Follower,
    Learner,
    Only,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["leader", "follower", "learner", "only member"][*self as usize])
    }
}

impl Role {
    /// The smallest serving cluster that has a member in this role.
    pub fn cluster(self, set_up: impl Fn(&mut Member) -> &mut Member) -> Cluster {
        match self {
            Self::Leader | Self::Follower => serving(3, set_up),
            Self::Only => serving(1, set_up),
            Self::Learner => with_learner(serving(1, &set_up), &set_up),
        }
    }

    /// A member that has this role now, and one through which to write: another, if there is one.
    pub fn cast(self, cluster: &Cluster) -> (usize, usize) {
        let leader = cluster.leader();
        let next = (leader + 1) % cluster.len();
        match self {
            Self::Leader | Self::Only => (leader, next),
            Self::Follower | Self::Learner => (next, leader),
        }
    }

    /// Moves the leadership so that a voter has this role.
    pub fn give_to(self, cluster: &Cluster, index: usize) {
        let leader = match self {
            Self::Leader => &cluster[index],
            Self::Follower => &cluster[(index + 1) % 3],
            Self::Learner | Self::Only => return,
        };
        poll_until("the right leader", PATIENCE, || {
            let target = serde_json::json!({"targetID": leader.id().to_string()});
            cluster[cluster.leader()].call("maintenance/transfer-leadership", &target)?;
            ensure(leader.is_leader(), "another")
        });
    }
}

/// The set-up that changes nothing.
pub fn as_is(member: &mut Member) -> &mut Member {
    member
}

/// Watched voters, set up alike and ready.
pub fn serving(voters: usize, set_up: impl Fn(&mut Member) -> &mut Member) -> Cluster {
    let mut cluster = Cluster::new(voters);
    cluster.each(Member::watched).each(set_up).start().wait_ready();
    cluster
}

/// Adds a watched learner, and waits until it is in step.
pub fn with_learner(mut cluster: Cluster, set_up: impl Fn(&mut Member) -> &mut Member) -> Cluster {
    set_up(cluster.add_learner().watched()).start().wait_phase("learner");
    cluster
}

/// Waits until it is live, and as fit as its role allows.
#[track_caller]
pub fn wait_recovery(member: &Member) {
    member.wait_answer("/livez", 200);
    member.wait_answer("/readyz?exclude=non_learner", 200);
}
