//! Runs the cases. It takes the usual arguments of a test binary.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use libtest_mimic::{Arguments, Failed, Trial};
use savepoint_tests::is_root;

use crate::{Cluster, Namespace};

/// A case spends most of its time waiting for the kubelet, so this is more than there are cores.
const SIDE_BY_SIDE: usize = 10;

pub struct Case {
    name: String,
    alone: bool,
    body: Box<dyn FnOnce(&Namespace) + Send>,
}

impl Case {
    pub fn new(module: &str, name: &str, body: impl FnOnce(&Namespace) + Send + 'static) -> Self {
        let module = module.split_once("::").map_or(module, |(_, rest)| rest);
        Self {
            name: format!("{module}::{name}"),
            alone: false,
            body: Box::new(body),
        }
    }

    #[must_use]
    pub fn alone(self) -> Self {
        Self {
            alone: true,
            ..self
        }
    }

    /// For listing and filtering.
    fn outline(&self) -> Trial {
        Trial::test(&self.name, || Ok(()))
    }

    fn run(self, namespace: &Namespace) -> Result<(), Failed> {
        let start = Instant::now();
        let outcome = catch_unwind(AssertUnwindSafe(|| (self.body)(namespace)));
        let state = outcome.is_err().then(|| namespace.describe());
        namespace.record(&self.name, start.elapsed());
        namespace.clear();
        let Err(panic) = outcome else { return Ok(()) };
        let message = panic.downcast_ref::<String>().map(String::as_str);
        let message = message.or(panic.downcast_ref::<&str>().copied());
        Err(format!("{}\n{}", message.unwrap_or(""), state.unwrap_or_default()).into())
    }
}

pub fn run(mut cases: Vec<Case>) -> ExitCode {
    let (mut arguments, filters) = arguments();
    cases.retain(|case| {
        let is_wanted = |filter: &String| {
            if arguments.exact {
                case.name == *filter
            } else {
                case.name.contains(filter)
            }
        };
        (filters.is_empty() || filters.iter().any(is_wanted))
            && !arguments.is_filtered_out(&case.outline())
    });
    if arguments.list || cases.is_empty() {
        let outlines = cases.iter().map(Case::outline).collect();
        return libtest_mimic::run(&arguments, outlines).exit_code();
    }
    if !is_root() {
        return without_root(cases.len());
    }

    let numbered = cases.into_iter().zip(1..);
    let named = numbered.map(|(case, number)| (case, format!("case-{number}")));
    let (alone, together): (Vec<_>, Vec<_>) = named.partition(|(case, _)| case.alone);
    let groups = [together, alone].into_iter();
    let groups = Vec::from_iter(groups.filter(|group| !group.is_empty()));
    let pool = |group: &Vec<(Case, String)>| group.iter().map(|(_, name)| name.clone()).collect();
    let clusters = Cluster::start_all(&Vec::from_iter(groups.iter().map(pool)));
    let clusters = Vec::from_iter(clusters.into_iter().map(Arc::new));

    let (mut trials, mut turns) = (Vec::new(), Vec::new());
    for (group, cluster) in groups.into_iter().zip(&clusters) {
        for (case, name) in group {
            let (namespace, name) = (Namespace::new(Arc::clone(cluster), name), case.name.clone());
            if case.alone {
                // Its turn comes on the thread below. The trial only reports how it went.
                let (report, outcome) = mpsc::channel();
                turns.push(move || drop(report.send(case.run(&namespace))));
                trials.push(Trial::test(name, move || outcome.recv()?));
            } else {
                trials.push(Trial::test(name, move || case.run(&namespace)));
            }
        }
    }
    arguments.test_threads.get_or_insert(SIDE_BY_SIDE);
    let failed = std::thread::scope(|scope| {
        scope.spawn(|| turns.into_iter().for_each(|turn| turn()));
        libtest_mimic::run(&arguments, trials).has_failed()
    });
    if failed {
        clusters.iter().for_each(|cluster| cluster.keep_if_asked());
    }
    ExitCode::from(u8::from(failed))
}

/// The options, and the filters. libtest-mimic takes only one filter, where libtest takes many.
fn arguments() -> (Arguments, Vec<String>) {
    const WITH_VALUE: [&str; 6] = [
        "--skip",
        "--test-threads",
        "--format",
        "--color",
        "--logfile",
        "-Z",
    ];
    let (mut options, mut filters) = (Vec::<String>::new(), Vec::new());
    for word in std::env::args() {
        let is_value = options
            .last()
            .is_none_or(|last| WITH_VALUE.contains(&last.as_str()));
        if is_value || word.starts_with('-') {
            options.push(word)
        } else {
            filters.push(word)
        }
    }
    (Arguments::from_iter(options), filters)
}

fn without_root(count: usize) -> ExitCode {
    let in_ci = std::env::var("CI").as_deref() == Ok("true");
    let verdict = match in_ci {
        true => "FAILED, since CI skips nothing:",
        false => "SKIPPED",
    };
    let _ = writeln!(
        std::io::stderr(),
        "{verdict} all {count} cluster tests: they need root to start a cluster"
    );
    ExitCode::from(u8::from(in_ci))
}
