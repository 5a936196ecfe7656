//! The launcher from outside, on the etcd that `TEST_ETCD` names. `make test` runs it.

mod abuse;
mod commands;
mod errors;
mod forgery;
mod fronts;
mod gardener;
mod https;
mod init;
mod liveness;
mod membership;
mod notify;
mod phases;
mod readiness;
mod removal;
mod routes;
mod settings;
mod signals;
mod table;
mod troubles;
