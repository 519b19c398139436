//! A lease that an operation holds.

use kube::Api;
use savepoint_cluster::{Holder, Plan, ServerLease};

use crate::context::Context;

/// As it was read, with its plan parsed.
pub struct Held<'a> {
    pub context: &'a Context,
    pub namespace: &'a str,
    pub lease: &'a ServerLease,
    pub holder: &'a Holder,
    pub plan: Plan,
}

impl Held<'_> {
    pub fn api<K: kube::Resource<Scope = k8s_openapi::NamespaceResourceScope, DynamicType = ()>>(
        &self,
    ) -> Api<K> {
        Api::namespaced(self.context.client.clone(), self.namespace)
    }
}
