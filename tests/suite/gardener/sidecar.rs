//! A stand-in for etcd-backup-restore, with its state machine:
//!
//! `New --start--> Progress --> Successful or Failed --one status read--> New`

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use etcd_launcher_tests::{PATIENCE, Repeating, ensure, poll_until};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

#[derive(Debug, Default)]
pub struct State {
    status: &'static str,
    /// Initializations stay in `Progress` until [`Sidecar::finish`].
    pub slow: bool,
    /// `/config` answers 500 without one.
    pub config: Option<String>,
    /// The mode of each initialization.
    pub initializations: Vec<String>,
    pub status_reads: usize,
    pub config_reads: usize,
}

impl State {
    fn answer(&mut self, target: &str) -> (u16, String) {
        match target.split_once("?mode=").unwrap_or((target, "")) {
            ("/initialization/status", _) => {
                let status = self.status;
                self.status_reads += 1;
                self.status = match status {
                    "Progress" if self.slow => "Progress",
                    "Progress" => "Successful",
                    _ => "New",
                };
                (200, status.to_owned())
            }
            ("/initialization/start", mode) => {
                if self.status == "New" {
                    self.status = "Progress";
                    self.initializations
                        .push(if mode == "sanity" { mode } else { "full" }.to_owned());
                }
                (200, String::new())
            }
            ("/config", _) => {
                self.config_reads += 1;
                self.config.clone().map_or((500, String::new()), |config| (200, config))
            }
            _ => (404, String::new()),
        }
    }
}

pub struct Sidecar {
    state: Arc<Mutex<State>>,
    _serving: Repeating,
}

impl Sidecar {
    /// With a certificate and key, it takes HTTPS only.
    pub fn start(address: SocketAddr, config: String, tls: Option<(String, String)>) -> Self {
        let listener = TcpListener::bind(address).unwrap();
        listener.set_nonblocking(true).unwrap();
        let state =
            Arc::new(Mutex::new(State { status: "New", config: Some(config), ..State::default() }));
        let (shared, tls) = (state.clone(), tls.map(server_config));
        let serving = Repeating::every(Duration::from_millis(10), move || {
            let Ok((stream, _)) = listener.accept() else { return };
            // A launcher may be stopped in the middle of a request.
            let _ = match &tls {
                Some(tls) => serve(
                    StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), stream),
                    &shared,
                ),
                None => serve(stream, &shared),
            };
        });
        Self { state, _serving: serving }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    #[track_caller]
    pub fn wait(&self, what: &str, condition: impl Fn(&State) -> bool) {
        poll_until(what, PATIENCE, || {
            let state = self.state();
            ensure(condition(&state), format!("{state:?}"))
        });
    }

    /// Ends a slow initialization, once there is one.
    #[track_caller]
    pub fn finish(&self, status: &'static str) {
        self.wait("an initialization", |state| state.status == "Progress");
        self.state().status = status;
    }
}

#[expect(deprecated, reason = "the launcher's own provider")]
fn server_config((cert, key): (String, String)) -> Arc<ServerConfig> {
    let builder =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let (cert, key) =
        (CertificateDer::from_pem_file(cert).unwrap(), PrivateKeyDer::from_pem_file(key).unwrap());
    Arc::new(builder.with_single_cert(vec![cert], key).unwrap())
}

fn serve(mut stream: impl Read + Write, state: &Mutex<State>) -> io::Result<()> {
    let lines = BufReader::new(&mut stream).lines();
    let head: Vec<_> = lines.map_while(|line| line.ok().filter(|line| !line.is_empty())).collect();
    let target = head.first().and_then(|line| line.split(' ').nth(1));
    let (code, body) = state.lock().unwrap().answer(target.unwrap_or_default());
    write!(stream, "HTTP/1.1 {code} \r\nContent-Length: {}\r\n\r\n{body}", body.len())?;
    stream.flush()
}
