//! The flags that say which servers `status` and `ui` read.

use std::path::PathBuf;
use std::time::Duration;

use savepoint_engine::Control;
use savepoint_engine::error::{Error, Result};
use savepoint_host::search::Scope;
use savepoint_host::{HostTarget, OnHost, Settings};
use savepoint_overview::fleet::{Cluster, Fleet, InRepository, Source, ThisHost};

#[derive(clap::Args, Default)]
pub struct Sources {
    /// Target files, each with its own repository [default: those of -f, --targets or --docker, or all servers of -r]
    #[arg(value_name = "TARGET", conflicts_with = "cluster")]
    targets: Vec<PathBuf>,
    #[command(flatten)]
    kube: KubeFlags,
}

#[derive(clap::Args, Default)]
pub struct KubeFlags {
    /// Read the cluster of your kubeconfig
    #[arg(long)]
    pub cluster: bool,
    /// The kubeconfig's context [default: the current one]
    #[arg(long, requires = "cluster")]
    pub context: Option<String>,
    /// The namespace [default: all, or for `doctor` the context's]
    #[arg(short, long, requires = "cluster")]
    pub namespace: Option<String>,
}

/// A target file that cannot be used, among several.
struct Unusable(Fleet, String);

impl Source for Unusable {
    fn name(&self) -> String {
        self.1.clone()
    }

    fn read(&mut self) -> Fleet {
        self.0.clone()
    }
}

impl Sources {
    pub fn open(
        &self,
        scope: &Scope,
        patience: Duration,
        control: &Control,
    ) -> Result<Vec<Box<dyn Source>>> {
        let settings = &scope.settings;
        if self.kube.cluster {
            let (context, namespace) = (self.kube.context.clone(), self.kube.namespace.clone());
            return Ok(vec![Box::new(Cluster::connect(context, namespace)?)]);
        }
        if self.targets.is_empty() && !scope.searches.is_empty() {
            return Ok(vec![Box::new(ThisHost::new(scope, patience, control))]);
        }
        if self.targets.is_empty() {
            return Ok(vec![in_repository(settings, control)?]);
        }
        let open = |file: &PathBuf| {
            let settings = Settings {
                file: Some(file.clone()),
                server: None,
                ..settings.clone()
            };
            in_repository(&settings, control)
                .unwrap_or_else(|error| unusable(file.display().to_string(), &error))
        };
        Ok(self.targets.iter().map(open).collect())
    }
}

fn unusable(name: String, error: &Error) -> Box<dyn Source> {
    Box::new(Unusable(
        Fleet::unread(name.clone(), error.with_causes()),
        name,
    ))
}

fn in_repository(settings: &Settings, control: &Control) -> Result<Box<dyn Source>> {
    let loaded = HostTarget::load(settings)?;
    let mut repository = InRepository::new(&loaded, control)?;
    if settings.has_target() {
        repository.show_only(vec![OnHost::new(&loaded, control)?]);
    }
    Ok(Box::new(repository))
}
