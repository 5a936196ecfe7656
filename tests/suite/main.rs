//! The launcher from outside, on the etcd that `TEST_ETCD` names. `make test` runs it.

mod abuse;
mod commands;
mod errors;
mod gardener;
mod https;
mod init;
mod liveness;
mod membership;
mod notify;
mod phases;
mod readiness;
mod routes;
mod settings;
mod table;
