//! Running a command under the launcher: open the port, start the child, supervise it to its end.

mod supervisor;

use std::os::unix::process::CommandExt;
use std::process::Command;

use tracing::info;

use self::supervisor::Supervisor;
use crate::cli::{Launch, Options};
use crate::exit::Failure;
use crate::init::{Child, Kind, Program, Signals};
use crate::monitor::Monitor;
use crate::observe::notify::NotifySocket;
use crate::observe::plan::{Listener, Plan};
use crate::record::Recorder;
use crate::relay::Output;
use crate::routes::Routes;
use crate::settings::Invocation;
use crate::{logging, observe};

pub fn runtime() -> Result<tokio::runtime::Runtime, Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(Failure::starting("start the runtime"))
}

pub fn run(Launch { options, invocation }: Launch) -> Result<u8, Failure> {
    let program = Program::find(&invocation)?;
    if program.kind == Kind::Tool {
        let error =
            Command::new(&program.path).arg0(&invocation.program).args(&invocation.args).exec();
        return Err(Failure::running(program.path.display(), &error));
    }
    let output = Output::open().map_err(Failure::starting("open stdout and stderr"))?;
    logging::start(&options, output.stderr.clone());
    let runtime = runtime()?;
    let outcome = runtime.block_on(launch(&options, &program, invocation, &output));
    // An observer may be blocked on a hung disk.
    runtime.shutdown_background();
    let status = outcome.unwrap_or_else(|failure| {
        output.stderr.send(failure.line().as_bytes());
        failure.status
    });
    output.flush();
    Ok(status)
}

async fn launch(
    options: &Options,
    program: &Program,
    mut invocation: Invocation,
    output: &Output,
) -> Result<u8, Failure> {
    let signals = Signals::take_over().map_err(Failure::starting("handle signals"))?;
    let listen = options.address.listen;
    let listener = listen.bind().map_err(Failure::starting(format!("listen on {listen}")))?;
    let address =
        listener.local_addr().map_err(Failure::starting(format!("listen on {listen}")))?;
    let recorder = options.record.as_deref().map(|path| {
        let recorder = Recorder::create(path, options.timeouts());
        recorder.map_err(Failure::starting(format!("record to {}", path.display())))
    });
    let monitor = Monitor::new(options.timeouts(), recorder.transpose()?);
    let routes = Routes {
        health: monitor.health.clone(),
        knowledge: monitor.knowledge.clone(),
        output: output.clone(),
    };
    let respond = move |request: &hyper::Request<hyper::body::Incoming>, _| routes.respond(request);
    tokio::spawn(healthz::Server::new(listener).serve(respond, std::future::pending::<()>()));
    let feed = monitor.feed.clone();
    let mut supervisor = Supervisor::new(options, signals, monitor);

    // The config file and the data directory may be slow to read, and the port must answer meanwhile.
    let (is_etcd, may_add) = (program.kind == Kind::Etcd, !options.no_metrics_listener);
    let planning = tokio::task::spawn_blocking(move || {
        let cwd = std::env::current_dir().unwrap_or_default();
        (is_etcd.then(|| Plan::before_start(&mut invocation, &cwd, may_add)), invocation)
    });
    let Some(planned) = supervisor.unless_stopped(planning).await else { return Ok(0) };
    let (plan, invocation) = planned.map_err(|error| Failure::starting("plan")(error.into()))?;

    let notify = NotifySocket::bind().map_err(Failure::starting("open a notify socket"))?;
    let child = Child::spawn(&program.path, invocation, &notify.address, output, &feed)
        .map_err(|error| Failure::running(program.path.display(), &error))?;
    info!(pid = child.pid.as_raw(), listen = %address, "started {}", program.path.display());
    if let Some(Listener::Added(ip)) = plan.as_ref().map(|plan| &plan.listener) {
        info!("added a plain metrics listener on {ip} to etcd's settings, to observe it by");
    }
    tokio::spawn(observe::follow(child.pid, plan, notify, feed));
    Ok(supervisor.supervise(child, is_etcd).await)
}
