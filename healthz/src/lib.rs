// The README's examples use the server, so they are tests only where there is one.
#![cfg_attr(any(feature = "server", not(doctest)), doc = include_str!("../README.md"))]
#![forbid(unsafe_code)]

mod check;
mod clock;
mod entry;
#[cfg(feature = "grpc")]
mod grpc;
#[cfg(feature = "json")]
mod json;
mod listing;
mod periodic;
#[cfg(feature = "prometheus")]
mod prometheus;
mod registry;
mod response;
mod routes;
#[cfg(feature = "server")]
mod server;
mod service;
mod state;
mod text;
mod watch;

pub use check::{Check, Progress};
#[cfg(feature = "grpc")]
pub use grpc::GrpcHealth;
#[cfg(feature = "json")]
pub use json::json_response;
pub use periodic::{InvalidSchedule, Periodic, Schedule};
#[cfg(feature = "prometheus")]
pub use prometheus::HealthCollector;
pub use registry::{CheckStatus, Group, Health, is_valid_name};
pub use response::{Response, method_not_allowed, text_response, typed_response};
#[cfg(feature = "server")]
pub use server::{Handler, Limits, Server};
pub use text::one_line;
pub use watch::Watcher;
