//! `savepoint key`

use std::path::PathBuf;

use savepoint_engine::Control;
use savepoint_engine::error::{Error, Result};
use savepoint_host::tasks::keys::{Keys, Replaced, read_password};
use savepoint_host::{HostTarget, Settings};
use savepoint_repository::{Key, KeyLabel};
use serde_json::json;

use crate::output::{self, Output, table};
use crate::when;

/// List, add, remove or change the passwords of the repository
#[derive(clap::Subcommand)]
pub enum Command {
    /// List the keys, one for each password
    #[command(after_help = "Example:\n  savepoint -r /backups key list")]
    List,
    /// Let one more password open the repository
    #[command(after_help = "Example:\n  savepoint -r /backups key add --new-password-file spare")]
    Add(New),
    /// Remove a key, other than the one in use
    #[command(after_help = "Example:\n  savepoint -r /backups key remove 5c657874")]
    Remove {
        /// The key's id, or its start
        id: String,
    },
    /// Replace the key in use with one for a new password
    #[command(after_help = "Example:\n  savepoint -r /backups key passwd")]
    Passwd(New),
}

#[derive(clap::Args)]
pub struct New {
    /// Read the new password from this file, instead of asking for it
    #[arg(long, value_name = "FILE")]
    new_password_file: Option<PathBuf>,
    /// The user that the new key is labelled with [default: you]
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// The host that the new key is labelled with [default: this one]
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
}

impl New {
    fn password(&self) -> Result<String> {
        match &self.new_password_file {
            Some(file) => read_password(file),
            None if output::can_ask() => output::ask_secret("New password: ", true),
            None => Err(Error::usage(
                "there is no terminal to ask for the new password on; pass --new-password-file",
            )),
        }
    }

    fn label(&self) -> KeyLabel {
        let here = KeyLabel::here();
        KeyLabel {
            username: self.user.clone().unwrap_or(here.username),
            hostname: self.host.clone().unwrap_or(here.hostname),
            created: here.created,
        }
    }
}

pub fn run(settings: &Settings, command: &Command, control: &Control) -> Result<Output> {
    let keys = Keys::open(&HostTarget::load(settings)?, control)?;
    match command {
        Command::List => list(&keys),
        Command::Add(new) => {
            let id = keys.add(&new.password()?, new.label())?;
            let line = format!("Added key {id:.8}.");
            Ok(Output::new([line], json!({"id": id})))
        }
        Command::Remove { id } => {
            let id = keys.remove(id)?;
            let line = format!("Removed key {id:.8}.");
            Ok(Output::new([line], json!({"removed": id})))
        }
        Command::Passwd(new) => (keys.change_password(&new.password()?, new.label())).map(replaced),
    }
}

/// The JSON has the names that restic's has.
fn list(keys: &Keys) -> Result<Output> {
    let mut rows = vec![["KEY", "USER", "HOST", "CREATED", ""].map(String::from)];
    let mut documents = Vec::new();
    for Key { id, label } in keys.list()? {
        let (label, is_in_use) = (label.as_ref(), id == keys.in_use());
        let user = label.map(|label| label.username.clone());
        let host = label.map(|label| label.hostname.clone());
        let created = label.map(|label| label.created);
        documents.push(json!({"current": is_in_use, "id": id, "userName": user, "hostName": host, "created": created}));
        let remark = match (is_in_use, label) {
            (true, _) => "in use",
            (_, None) => "damaged",
            _ => "",
        };
        rows.push([
            format!("{id:.8}"),
            user.unwrap_or_default(),
            host.unwrap_or_default(),
            created.map(when::local).unwrap_or_default(),
            remark.into(),
        ]);
    }
    Ok(Output::new(table(&rows), documents.into()))
}

fn replaced(replaced: Replaced) -> Output {
    let Replaced {
        old,
        new,
        left_open,
    } = replaced;
    let lines = [
        format!("Replaced key {old:.8} with key {new:.8}."),
        match left_open {
            Some(key) => format!(
                "The old password still opens key {key:.8}. To end that, run `savepoint key remove {key:.8}` with the new one."
            ),
            None => "Put the new password in every password file and Secret now: backups that use the old one fail.".into(),
        },
    ];
    let json = json!({"id": new, "removed": old, "oldPasswordOpens": left_open});
    Output::new(lines, json)
}
