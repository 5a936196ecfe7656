// The README's examples use the server, so they are tests only where there is one.
#![cfg_attr(any(feature = "server", not(doctest)), doc = include_str!("../README.md"))]
#![forbid(unsafe_code)]

mod check;
mod registry;
mod routes;
#[cfg(feature = "server")]
mod server;
mod service;
mod state;

pub use check::{Check, Progress};
pub use registry::{CheckStatus, Group, Health, is_valid_name};
pub use routes::{Response, text_response};
#[cfg(feature = "server")]
pub use server::{Handler, Limits, Server};
