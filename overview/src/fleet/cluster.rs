//! Servers and points as a cluster's resources record them, read with the user's own rights.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::config::KubeConfigOptions;
use kube::{Api, Client, Config, Resource, ResourceExt};
use savepoint_cluster::snapshots::{POINT_LABEL, SnapshotPoint};
use savepoint_cluster::{
    Activity, BackupTarget, Operation, OperationKind, ServerLease, has_claims, is_object_name,
};
use savepoint_engine::error::{Context, Error, Result};
use savepoint_manifest::Strategy;
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;

use super::model::{Fleet, Server, Source, Unread};
use super::place::InCluster;
use super::recorded;

const PATIENCE: Duration = Duration::from_secs(30);

/// The servers that a cluster's resources tell of.
pub struct Cluster {
    /// With the rights of the kubeconfig.
    pub client: Client,
    /// Runs the client's requests.
    pub runtime: Arc<Runtime>,
    /// `None` is all of them.
    namespace: Option<String>,
}

impl Cluster {
    /// Without `context`, the kubeconfig's current one. Without `namespace`, all.
    pub fn connect(context: Option<String>, namespace: Option<String>) -> Result<Self> {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_all().build();
        let runtime = runtime.context(|| "cannot start the threads that talk to the cluster")?;
        let client = runtime.block_on(async {
            let cannot = || "cannot use the kubeconfig; check KUBECONFIG and --context";
            let options = KubeConfigOptions {
                context,
                ..KubeConfigOptions::default()
            };
            let mut config = match options.context {
                Some(_) => Config::from_kubeconfig(&options).await.context(cannot)?,
                None => Config::infer().await.context(cannot)?,
            };
            (config.connect_timeout, config.read_timeout) = (Some(PATIENCE), Some(PATIENCE));
            Client::try_from(config).context(cannot)
        })?;
        Ok(Self {
            client,
            runtime: Arc::new(runtime),
            namespace,
        })
    }

    /// The BackupTarget of this name, in the chosen namespace or else in the context's.
    pub fn target(&self, name: &str) -> Result<InCluster> {
        let namespace = (self.namespace.as_deref()).unwrap_or(self.client.default_namespace());
        let api = Api::<BackupTarget>::namespaced(self.client.clone(), namespace);
        let found = match is_object_name(name) {
            true => self.runtime.block_on(api.get_opt(name)),
            false => Ok(None),
        };
        let found = found.map_err(savepoint_cluster::Error::while_trying(
            "read the BackupTarget",
        ));
        let found = found.map_err(|error| Error::failed(error.to_string()))?;
        let missing = || {
            Error::usage(format!(
                "there is no BackupTarget {name:?} in namespace {namespace}; `kubectl get sptarget -A` lists them"
            ))
        };
        Ok(self.place(&found.ok_or_else(missing)?))
    }

    /// Untyped, so that one object that does not parse hides no other.
    fn list(
        &self,
        kind: &ApiResource,
        label: &str,
        errors: &mut Vec<Unread>,
    ) -> Vec<DynamicObject> {
        let api: Api<DynamicObject> = match &self.namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, kind),
            None => Api::all_with(self.client.clone(), kind),
        };
        let selected = ListParams::default().labels(label);
        let listed = self.runtime.block_on(api.list(&selected));
        let cannot = savepoint_cluster::Error::while_trying(format!("list the {}", kind.plural));
        listed.map(|list| list.items).unwrap_or_else(|error| {
            errors.push(self.unread(cannot(error)));
            Vec::new()
        })
    }

    fn place(&self, target: &BackupTarget) -> InCluster {
        InCluster {
            client: self.client.clone(),
            runtime: Arc::clone(&self.runtime),
            namespace: target.namespace().unwrap_or_default(),
            name: target.name_any(),
            is_csi: target.spec.strategy == Strategy::Csi,
        }
    }

    fn unread(&self, why: impl ToString) -> Unread {
        Unread {
            source: self.name(),
            message: why.to_string(),
        }
    }

    fn all<K>(&self, label: &str, errors: &mut Vec<Unread>) -> Vec<K>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned,
    {
        let listed = self.list(&ApiResource::erase::<K>(&()), label, errors);
        let parsed = listed.iter().map(|object| {
            parse(object)
                .map_err(|why| errors.push(self.unread(format!("{}: {why}", path(object)))))
        });
        parsed.flatten().collect()
    }

    fn operations(&self, errors: &mut Vec<Unread>) -> Vec<Operation> {
        let mut all = Vec::new();
        for kind in OperationKind::ALL {
            for object in self.list(&kind.resource(), "", errors) {
                let parsed = Operation::parse(kind, object);
                all.extend(parsed.map_err(|why| errors.push(self.unread(why))));
            }
        }
        all
    }

    fn unprotected(&self, targets: &[DynamicObject], errors: &mut Vec<Unread>) -> Vec<String> {
        let named = targets.iter().filter_map(|target| {
            let workload = &target.data["spec"]["workloadRef"];
            let (kind, name) = (workload["kind"].as_str()?, workload["name"].as_str()?);
            Some(format!("{kind} {}/{name}", target.namespace()?))
        });
        let protected: HashSet<String> = named.collect();
        let kinds = [
            ApiResource::erase::<StatefulSet>(&()),
            ApiResource::erase::<Deployment>(&()),
        ];
        let mut found = Vec::new();
        for kind in kinds {
            let stateful = self.list(&kind, "", errors).into_iter().filter(has_claims);
            found.extend(stateful.map(|workload| format!("{} {}", kind.kind, path(&workload))));
        }
        found.retain(|workload| !protected.contains(workload));
        found
    }
}

impl Source for Cluster {
    fn name(&self) -> String {
        "the cluster".into()
    }

    fn read(&mut self) -> Fleet {
        let mut fleet = Fleet::default();
        let errors = &mut fleet.errors;
        let targets = self.list(&ApiResource::erase::<BackupTarget>(&()), "", errors);
        if let Some(error) = errors.first_mut() {
            error.message += "; check that the chart is installed, or name a namespace with -n";
            return fleet;
        }
        let (leases, operations) = (self.all::<ServerLease>("", errors), self.operations(errors));
        let is_csi = |target: &DynamicObject| target.data["spec"]["strategy"] == "csi";
        let records = match targets.iter().any(is_csi) {
            true => self.all::<ConfigMap>(POINT_LABEL, errors),
            false => Vec::new(),
        };
        let mut snapshots = Vec::new();
        for record in &records {
            match SnapshotPoint::of(record) {
                Some(Ok(point)) => snapshots.push((record, point)),
                Some(Err(why)) => errors.push(self.unread(format!("{}: {why}", path(record)))),
                None => {}
            }
        }
        fleet.unprotected = self.unprotected(&targets, errors);
        let activity = Activity::new(&leases, &operations);
        let servers = targets.iter().map(|object| match parse(object) {
            Ok(target) => recorded::server(&target, self.place(&target), &activity, &snapshots),
            Err(why) => Server {
                health: Activity::unreadable(&object.metadata, &why.to_string()),
                ..Server::default()
            },
        });
        fleet.servers = servers.map(Arc::new).collect();
        fleet
    }
}

fn parse<K: DeserializeOwned>(object: &DynamicObject) -> serde_json::Result<K> {
    serde_json::to_value(object).and_then(serde_json::from_value)
}

fn path(object: &impl ResourceExt) -> String {
    let namespace = object.namespace().unwrap_or_default();
    format!("{namespace}/{}", object.name_any())
}
