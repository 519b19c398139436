//! Which of this process's variables a service needs to reach the same storage. Pure.

use savepoint_manifest::local_path;
use savepoint_repository::Variables;

const FOR_REMOTE: [&str; 5] = [
    "RESTIC_CACERT",
    "RESTIC_TLS_CLIENT_CERT",
    "RESTIC_CACHE_DIR",
    "SAVEPOINT_OPTIONS",
    "SAVEPOINT_INSTANCE_METADATA",
];
const FOR_ALL: [&str; 6] = [
    "RESTIC_COMPRESSION",
    "RESTIC_PACK_SIZE",
    "SAVEPOINT_LIMIT_UPLOAD",
    "SAVEPOINT_LIMIT_DOWNLOAD",
    "SAVEPOINT_STUCK_REQUEST_TIMEOUT",
    "SAVEPOINT_RETRY_FOR",
];

/// Names and values. Credentials for other kinds of storage are none of Savepoint's business.
pub fn needed<'a>(location: &str, variables: &'a Variables) -> Vec<(&'a str, &'a str)> {
    let is_needed = |name: &str| {
        FOR_ALL.contains(&name)
            || (local_path(location).is_none() && FOR_REMOTE.contains(&name))
            || (Variables::is_credential_for(location, name) && !name.ends_with("_CONTENT"))
    };
    variables
        .iter()
        .filter(|(name, _)| is_needed(name))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_credentials_of_this_kind_of_storage_are_kept() {
        let mut variables = Variables::default();
        for name in [
            "AWS_PROFILE",
            "AZURE_ACCOUNT_KEY",
            "RESTIC_CACERT",
            "RESTIC_PASSWORD",
        ] {
            variables.set(name, "x");
        }
        assert_eq!(
            needed("s3:host/bucket", &variables),
            [("AWS_PROFILE", "x"), ("RESTIC_CACERT", "x")]
        );
        assert_eq!(needed("/mnt/backups", &variables), []);
    }
}
