//! `savepoint setup` keeps the credentials that it was started with.

use std::os::unix::fs::PermissionsExt;

use savepoint_tests::TARGETS;

use crate::store::{SECRET, Store};

#[test]
fn later_commands_and_stock_restic_reach_the_storage_with_no_variable() {
    let mut rclone = Store::at("rclone:far:repo");
    rclone.set("RCLONE_CONFIG_FAR_TYPE", "local");
    for store in [Store::rest(), rclone] {
        let sandbox = &store.sandbox;
        let setup = sandbox.setup("data/world data/extra --yes");
        let said = store
            .configure(setup)
            .env("AZURE_ACCOUNT_KEY", "for other work")
            .ok();
        assert!(
            !said
                .says("RESTIC_REPOSITORY is set")
                .to_string()
                .contains(SECRET)
        );

        let file = format!("{TARGETS}/environment");
        let mode = sandbox.path(&file).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
        assert!(!sandbox.read(&file).contains("AZURE"));
        assert_eq!(sandbox.plain("list").json().as_array().unwrap().len(), 2);
        sandbox.plain("prune --server world").ok();
        sandbox.write("third/save", "3");
        sandbox.setup("third --yes").ok();
    }
}

#[test]
fn wrong_credentials_are_not_kept() {
    let store = Store::rest();
    let setup = || store.configure(store.sandbox.setup("data/world --yes"));
    setup().env("RESTIC_REST_PASSWORD", "mistyped").exits(1);
    setup().ok();
    store.sandbox.plain("backup").ok();
}
