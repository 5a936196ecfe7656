//! Running a command under the launcher: open the port, start the child, supervise it to its end.

mod port;
mod prepare;
mod supervisor;
mod supplier;

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use tokio::sync::watch;
use tracing::info;

pub use self::prepare::NOT_JOINING;
use self::prepare::prepare;
use self::supervisor::{Supervisor, write_termination_log};
pub use self::supplier::Supplier;
use crate::cli::{Launch, Options};
use crate::exit::Failure;
use crate::init::{Child, Kind, Program, Signals};
use crate::membership::{Membership, promote};
use crate::monitor::Monitor;
use crate::observe::Feed;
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

pub fn run(
    Launch { options, invocation }: Launch,
    supplier: Option<Arc<dyn Supplier>>,
) -> Result<u8, Failure> {
    let program = Program::find(&invocation)?;
    if program.kind == Kind::Tool {
        let error =
            Command::new(&program.path).arg0(&invocation.program).args(&invocation.args).exec();
        return Err(Failure::running(program.path.display(), &error));
    }
    let output = Output::open().map_err(Failure::starting("open stdout and stderr"))?;
    logging::start(&options, output.stderr.clone());
    let runtime = runtime()?;
    let outcome = runtime.block_on(launch(&options, &program, invocation, supplier, &output));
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
    invocation: Invocation,
    supplier: Option<Arc<dyn Supplier>>,
    output: &Output,
) -> Result<u8, Failure> {
    let membership = Membership::of(&options.membership)?;
    let signals = Signals::take_over().map_err(Failure::starting("handle signals"))?;
    let listen = options.address.listen;
    let listener = listen.bind().map_err(Failure::starting(format!("listen on {listen}")))?;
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
    let feed = monitor.feed.clone();
    let port = port::open(listener, &options.address, routes, supplier.clone(), &feed).await?;
    let mut supervisor = Supervisor::new(options, signals, monitor);

    let (is_etcd, may_add) = (program.kind == Kind::Etcd, !options.no_metrics_listener);
    let preparing = async {
        let invocation = match &supplier {
            Some(supplier) => supplier.supply(invocation, port.undecided.as_ref(), &feed).await,
            None => invocation,
        };
        prepare(invocation, is_etcd, may_add, membership.as_ref(), &feed).await
    };
    let Some(prepared) = supervisor.unless_stopped(preparing).await else { return Ok(0) };
    let (invocation, plan) =
        prepared.inspect_err(|failure| write_termination_log(&failure.message))?;

    let (plans, known_plans) = watch::channel(plan);
    let child = start_observed(program, invocation, plans, output, &feed)?;
    info!(pid = child.pid.as_raw(), listen = %port.address, "started {}", program.path.display());
    if let Some(Plan { listener: Listener::Added(ip), .. }) = &*known_plans.borrow() {
        info!("added a plain metrics listener on {ip} to etcd's settings, to observe it by");
    }
    if let Some(membership) = membership {
        tokio::spawn(promote(membership, known_plans, feed));
    }
    let status = supervisor.supervise(child, is_etcd).await;
    if let Some((supplier, signal)) = supplier.zip(supervisor.clean_stop().filter(|_| status == 0))
    {
        supplier.stopped_cleanly(signal);
    }
    Ok(status)
}

fn start_observed(
    program: &Program,
    invocation: Invocation,
    plans: watch::Sender<Option<Plan>>,
    output: &Output,
    feed: &Feed,
) -> Result<Child, Failure> {
    let warn = |error: &_| {
        let effect = "only etcd's log tells that it serves";
        feed.warn("notify", format!("no notify socket ({error}); {effect}"));
    };
    let notify = NotifySocket::bind().inspect_err(warn).ok();
    let notify_address = notify.as_ref().map(|notify| notify.address.as_str());
    let child = Child::spawn(&program.path, invocation, notify_address, output, feed)
        .map_err(|error| Failure::running(program.path.display(), &error))?;
    tokio::spawn(observe::follow(child.pid, plans, notify, feed.clone()));
    Ok(child)
}
