//! The gRPC health protocol: which checks a service name stands for, and the three methods.

mod messages;
mod transport;

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;

use futures_util::{Stream, stream};
use tonic::Status;

use self::messages::{CheckResponse, ListResponse, ServingStatus};
use crate::{CheckStatus, Group, Health};

type Updates = Pin<Box<dyn Stream<Item = Result<CheckResponse, Status>> + Send>>;

/// `Check`, `Watch` and `List` of `grpc.health.v1.Health`, for `add_service` of a tonic server.
/// Needs the feature `grpc`.
///
/// | Service name | `SERVING` while this passes |
/// |---|---|
/// | empty, `readyz`, or one given to [`with_service`](Self::with_service) | the readiness group |
/// | `livez` | the liveness group |
/// | `readyz/NAME`, `livez/NAME` | that check |
///
/// For any other name, `Check` fails with `NOT_FOUND`, and `Watch` sends `SERVICE_UNKNOWN` and
/// stays open. Only its client ends a watch, so put a time limit on tonic's graceful shutdown.
#[derive(Clone, Debug)]
pub struct GrpcHealth {
    health: Health,
    /// Further names for the readiness group.
    services: Arc<Vec<String>>,
}

impl Health {
    /// These checks as the gRPC health service. Needs the feature `grpc`.
    pub fn grpc(&self) -> GrpcHealth {
        GrpcHealth { health: self.clone(), services: Arc::new(vec![String::new()]) }
    }
}

impl GrpcHealth {
    /// Also answers for `name`, such as `shop.v1.Orders`, with the verdict of the readiness group.
    /// The names of the groups and their checks keep their meaning.
    #[must_use]
    pub fn with_service(mut self, name: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.services).push(name.into());
        self
    }

    fn check(&self, service: &str) -> Result<CheckResponse, Status> {
        let (group, scope) = self.resolve(service);
        match scope.status(&group.statuses()) {
            ServingStatus::ServiceUnknown => Err(Status::not_found("no such service")),
            status => Ok(status.into()),
        }
    }

    fn watch(&self, service: &str) -> Updates {
        let (group, scope) = self.resolve(service);
        let start = (group.watch(), scope, None);
        Box::pin(stream::unfold(start, |(mut watcher, scope, sent)| async move {
            let mut status = scope.status(watcher.statuses());
            while sent == Some(status) {
                status = scope.status(watcher.changed().await);
            }
            Some((Ok(status.into()), (watcher, scope, Some(status))))
        }))
    }

    fn list(&self) -> ListResponse {
        let (livez, readyz) = (self.health.livez().statuses(), self.health.readyz().statuses());
        let mut statuses = BTreeMap::new();
        for service in self.services.iter().filter(|name| self.built_in(name).is_none()) {
            statuses.insert(service.clone(), Scope::Group.status(&readyz).into());
        }
        for (route, checks) in [("livez", livez), ("readyz", readyz)] {
            statuses.insert(route.into(), Scope::Group.status(&checks).into());
            for check in checks {
                let status = serving_if(check.failure.is_none());
                statuses.insert(format!("{route}/{}", check.name), status.into());
            }
        }
        ListResponse { statuses }
    }

    fn resolve(&self, service: &str) -> (&Group, Scope) {
        self.built_in(service).unwrap_or_else(|| {
            let is_known = self.services.iter().any(|name| name == service);
            (self.health.readyz(), if is_known { Scope::Group } else { Scope::Nothing })
        })
    }

    fn built_in(&self, service: &str) -> Option<(&Group, Scope)> {
        let (route, scope) = match service.split_once('/') {
            Some((route, check)) => (route, Scope::Check(check.into())),
            None => (service, Scope::Group),
        };
        match route {
            "livez" => Some((self.health.livez(), scope)),
            "readyz" => Some((self.health.readyz(), scope)),
            _ => None,
        }
    }
}

/// The part of a group that a service name stands for.
enum Scope {
    Group,
    Check(String),
    Nothing,
}

impl Scope {
    fn status(&self, checks: &[CheckStatus]) -> ServingStatus {
        let passes = |check: &CheckStatus| check.failure.is_none();
        let verdict = match self {
            Self::Group => Some(checks.iter().all(passes)),
            Self::Check(name) => checks.iter().find(|check| check.name == *name).map(passes),
            Self::Nothing => None,
        };
        verdict.map_or(ServingStatus::ServiceUnknown, serving_if)
    }
}

fn serving_if(passes: bool) -> ServingStatus {
    if passes { ServingStatus::Serving } else { ServingStatus::NotServing }
}
