//! How to observe an etcd with given settings, and what, if anything, to add to them for that.

use std::ffi::OsStr;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::http::Endpoint;
use crate::settings::{Invocation, Settings, Url};

/// Where etcd's metrics and health pages are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Listener {
    /// The user's own plain-HTTP metrics listener.
    Metrics(Endpoint),
    /// One that the launcher adds on this address. etcd picks the port: it binds only after
    /// loading, and a port picked earlier could be gone by then.
    Added(IpAddr),
    /// A plain client port, which answers only once etcd serves.
    Client(Endpoint),
    Missing,
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// None if they could not be read.
    pub settings: Option<Settings>,
    pub cwd: PathBuf,
    /// There is no WAL yet.
    pub fresh: bool,
    pub listener: Listener,
    pub warnings: Vec<String>,
}

/// `etcd`, or `etcd-3.5` and the like.
pub fn is_etcd_name(program: &OsStr) -> bool {
    let name = Path::new(program).file_name().and_then(OsStr::to_str).unwrap_or_default();
    let version = name.strip_prefix("etcd-").map(|rest| rest.trim_start_matches('v'));
    name == "etcd" || version.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// As etcd decides whether a member has been initialised. A directory that cannot be read may hold one.
fn has_wal(settings: &Settings) -> bool {
    match std::fs::read_dir(&settings.wal_dir) {
        Ok(mut files) => files.any(|file| {
            file.map_or(true, |file| file.path().extension().is_some_and(|ending| ending == "wal"))
        }),
        Err(error) => error.kind() != std::io::ErrorKind::NotFound,
    }
}

impl Plan {
    /// For an etcd that is yet to start. Adds a metrics listener to `invocation` if it needs one.
    pub fn before_start(invocation: &mut Invocation, cwd: &Path, may_add: bool) -> Self {
        let mut plan = Self::read(invocation, cwd);
        if let Some(settings) = &plan.settings
            && may_add
            && !matches!(plan.listener, Listener::Metrics(_))
        {
            match with_listener(invocation, cwd, settings) {
                Ok((edited, ip)) => (*invocation, plan.listener) = (edited, Listener::Added(ip)),
                Err(why) => plan.warnings.push(format!("cannot add a metrics listener: {why}")),
            }
        }
        plan.with_gaps_named()
    }

    /// For an etcd that runs already.
    pub fn of_running(invocation: &Invocation, cwd: &Path) -> Self {
        Self::read(invocation, cwd).with_gaps_named()
    }

    fn read(invocation: &Invocation, cwd: &Path) -> Self {
        let (settings, warnings) = match invocation.settings(cwd) {
            Ok(settings) => (Some(settings.clone()), settings.warnings),
            Err(error) => {
                let effect = "they go to etcd untouched, and only its process is observed";
                (None, vec![format!("cannot read etcd's settings ({error}); {effect}")])
            }
        };
        Self {
            fresh: settings.as_ref().is_some_and(|settings| !has_wal(settings)),
            listener: settings.as_ref().map_or(Listener::Missing, |s| own_listener(s, cwd)),
            cwd: cwd.to_owned(),
            settings,
            warnings,
        }
    }

    fn with_gaps_named(mut self) -> Self {
        let effect = match self.listener {
            Listener::Client(_) => "until it serves, only its process and its log are observed",
            Listener::Missing if self.settings.is_some() => {
                "only its process and its log are observed, and /readyz cannot pass"
            }
            _ => return self,
        };
        self.warnings.push(format!("etcd has no http:// URL in listen-metrics-urls; {effect}"));
        self
    }
}

/// The plain URL that is least likely to be cut off by a change in the network.
pub fn nearest_plain(urls: &[Url], cwd: &Path) -> Option<Endpoint> {
    let remote = |url: &&Url| {
        url.host().parse().is_ok_and(|ip: IpAddr| !ip.is_loopback() && !ip.is_unspecified())
    };
    let usable = urls.iter().filter(|url| !url.is_tls() && Endpoint::of(url, cwd).is_some());
    Endpoint::of(usable.min_by_key(remote)?, cwd)
}

/// Peer and metrics listeners take only the host of a unix URL, so one with a path is not where it says.
pub fn findable(urls: &[Url]) -> Vec<Url> {
    urls.iter().filter(|url| !url.is_unix() || !url.socket_path().contains('/')).cloned().collect()
}

fn own_listener(settings: &Settings, cwd: &Path) -> Listener {
    // Once there are HTTP URLs, the client URLs serve gRPC only.
    let client_urls = match &settings.listen_client_http_urls[..] {
        [] => &settings.listen_client_urls[..],
        http_urls => http_urls,
    };
    let metrics = nearest_plain(&findable(&settings.listen_metrics_urls), cwd);
    let client = nearest_plain(client_urls, cwd);
    metrics.map(Listener::Metrics).or(client.map(Listener::Client)).unwrap_or(Listener::Missing)
}

fn with_listener(
    invocation: &Invocation,
    cwd: &Path,
    settings: &Settings,
) -> Result<(Invocation, IpAddr), String> {
    // The port is found there, and etcd opens the copy of its config file there.
    if !Path::new("/proc/self/fd").exists() {
        return Err("/proc is not mounted".to_owned());
    }
    // An address that etcd cannot bind would stop it.
    let works = |ip: &IpAddr| {
        let listener = TcpListener::bind((*ip, 0))?;
        TcpStream::connect_timeout(&listener.local_addr()?, Duration::from_millis(200))
    };
    let loopback = [IpAddr::from(Ipv4Addr::LOCALHOST), IpAddr::from(Ipv6Addr::LOCALHOST)];
    let ip =
        loopback.into_iter().find(|ip| works(ip).is_ok()).ok_or("there is no loopback address")?;
    let mut urls: Vec<_> = settings.listen_metrics_urls.iter().map(Url::to_string).collect();
    urls.push(format!("http://{}", SocketAddr::from((ip, 0))));
    let edited = invocation.with_setting(cwd, "listen-metrics-urls", &urls.join(","));
    Ok((edited.map_err(|error| error.to_string())?, ip))
}
