//! `savepoint checkup TARGET`: tries the repository and the hooks, and reports in the target's status.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use savepoint_cluster::{CheckupOrders, ServerUser, Standing};
use savepoint_engine::error::{Code, Context, Error, Result};
use savepoint_engine::points::{History, Owner};
use savepoint_engine::{Control, access, upkeep};
use savepoint_hooks::{Runner, Site};
use savepoint_manifest::{Action, Hooks, Policy, Step, Target, Way};
use savepoint_repository::Access;

use crate::api::retry;
use crate::resource::Resource;
use crate::site::PodSite;
use crate::status::stored;
use crate::subject::check_lasting;

const SET_THE_USER: &str = "workers cannot be root in this namespace, and the server's pod names no user; set worker.runAsUser to the owner of its files";

/// Its orders are in a variable. A failure is in the status, and is no error here.
pub fn run(
    name: &str,
    access: impl Fn(&Target) -> Result<Access>,
    control: &Control,
) -> Result<()> {
    let orders = std::env::var(CheckupOrders::VARIABLE)
        .context(|| "`checkup` only runs in a Job that the operator made")?;
    let orders: CheckupOrders =
        serde_json::from_str(&orders).context(|| "cannot read the orders")?;
    let resource = Resource::connect(name)?;
    let site = site(&resource, &orders)?;
    if orders.asks_for_user {
        return report_user(&resource, &orders, site.as_ref());
    }
    let met_server = site.is_some();
    let standing = match orders.has_repository {
        true => read(&orders, resource.namespace(), access, control),
        false => Ok(None),
    };
    let hooks = site.map_or(Ok(()), |site| reach(site, &orders.target));
    control.check()?;
    let said = match met_server {
        true => "nothing was found wrong",
        false => "nothing was found wrong; the hooks are tried once the server is ready",
    };
    let outcome = standing.as_ref().and(hooks.as_ref()).map(|()| said);
    let done = upkeep::done(Timestamp::now(), outcome);
    tracing::info!("checkup: {}", done.message);
    resource.change(|status| {
        let Some(checkup) = status
            .checkup
            .as_mut()
            .filter(|it| it.digest == orders.digest)
        else {
            return;
        };
        checkup.met_server = met_server;
        checkup.note(done.clone());
        if let Ok(Some(standing)) = &standing
            && status.newest().is_none()
        {
            status.inherited = standing.last_point.is_some() || standing.suspect.is_some();
            status.set_standing(standing.clone());
        }
    })
}

fn site<'a>(resource: &'a Resource, orders: &CheckupOrders) -> Result<Option<PodSite<'a>>> {
    let (Some(name), pods) = (
        &orders.pod,
        Api::<Pod>::default_namespaced(resource.client()),
    ) else {
        return Ok(None);
    };
    let pod = retry(&resource.runtime, || pods.get_opt(name));
    let pod = pod.context(|| "cannot read the server's pod")?;
    Ok(pod.map(|pod| PodSite::without_lease(&resource.runtime, pods, &pod, &orders.container)))
}

/// The checkup stays due, so that the next one runs as that user.
fn report_user(resource: &Resource, orders: &CheckupOrders, site: Option<&PodSite>) -> Result<()> {
    let ask = |flag: &str| {
        let deadline = Instant::now() + Duration::from_secs(30);
        let answer = site?
            .exec(&["id".into(), flag.into()], &[], deadline)
            .ok()?;
        answer.stdout.trim().parse::<i64>().ok()
    };
    let user = ask("-u").filter(|uid| *uid > 0).zip(ask("-g"));
    let user = user.map(|(uid, gid)| ServerUser { uid, gid });
    resource.change(|status| {
        for checkup in status
            .checkup
            .iter_mut()
            .filter(|it| it.digest == orders.digest)
        {
            (checkup.server_user, checkup.reported_at) = (user, Some(Timestamp::now()));
            if user.is_none() {
                checkup.met_server = site.is_some();
                checkup.note(upkeep::done(
                    Timestamp::now(),
                    Err(&Error::usage(SET_THE_USER)),
                ));
            }
        }
    })
}

/// `None` if there is no repository yet, and the first backup may create it.
fn read(
    orders: &CheckupOrders,
    namespace: &str,
    access: impl Fn(&Target) -> Result<Access>,
    control: &Control,
) -> Result<Option<Standing>> {
    let access = access(&orders.target)?;
    check_lasting(&access)?;
    let session = match access::open(&access, false, control) {
        Err(error) if error.code == Code::NoRepository && orders.may_create => return Ok(None),
        other => other?,
    };
    let history = History::recent(&session, &Owner::in_cluster(&orders.target, namespace))?;
    Ok(Some(stored(&history.standing())))
}

/// Connects and logs in, and sends no command. This Job has no volumes and no way into the pod, so
/// it tries only what goes over the network.
fn reach(site: PodSite, target: &Target) -> Result<()> {
    let way = target
        .console
        .as_ref()
        .and_then(|console| console.way.as_ref());
    let is_by_network = |step: &&Step| match step.action {
        _ if target.skip_quiesce || target.consistency == Policy::Stopped => false,
        Action::Rcon(_) | Action::Http(_) | Action::Agent(_) => true,
        Action::Console(_) => matches!(way, Some(Way::Telnet(_) | Way::WebRcon(_))),
        _ => false,
    };
    let bare = |steps: &[Step]| {
        Vec::from_iter(steps.iter().filter(is_by_network).map(|step| Step {
            optional: step.optional,
            ..Step::new(step.action.clone(), step.timeout)
        }))
    };
    let hooks = &target.hooks;
    Runner::new(site, target.endpoints()).reach_all(&Hooks {
        quiesce: bare(&hooks.quiesce),
        unquiesce: bare(&hooks.unquiesce),
        flush: bare(&hooks.flush),
        ..Hooks::default()
    })
}
