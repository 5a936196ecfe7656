//! The launcher from outside, on the etcd that `TEST_ETCD` names. `make test` runs it.

mod abuse;
mod certificates;
mod client_port;
mod commands;
mod deaths;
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
mod quiet;
mod readiness;
mod removal;
mod risks;
mod routes;
mod settings;
mod signals;
mod table;
mod troubles;
mod waits;
