//! A ServiceAccount for one Job, with a Role that names its own objects.

use anyhow::Result;
use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use kube::api::{ApiResource, DynamicObject, PostParams};
use kube::{Api, Client};
use serde_json::{Value, json};

use crate::api::unless;

/// The kind and body of each object. They all have one name.
pub fn objects(name: &str, namespace: &str, rules: &[Value]) -> Vec<(ApiResource, Value)> {
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
    });
    vec![
        (ApiResource::erase::<ServiceAccount>(&()), json!({})),
        (ApiResource::erase::<Role>(&()), json!({"rules": rules})),
        (ApiResource::erase::<RoleBinding>(&()), binding),
    ]
}

pub fn rule(group: &str, resource: &str, name: &str, verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": [resource], "resourceNames": [name], "verbs": verbs})
}

/// Creates those that are not there yet.
pub async fn create(
    client: &Client,
    namespace: &str,
    objects: Vec<(ApiResource, Value)>,
    metadata: &Value,
) -> Result<()> {
    for (resource, mut body) in objects {
        body["apiVersion"] = json!(resource.api_version);
        body["kind"] = json!(resource.kind);
        body["metadata"] = metadata.clone();
        let api = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &resource);
        unless(
            &[409],
            api.create(&PostParams::default(), &serde_json::from_value(body)?)
                .await,
        )?;
    }
    Ok(())
}
