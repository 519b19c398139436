//! Calls to systemd's manager, over a connection that lasts for one task.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use savepoint_engine::error::{Error, Result};
use savepoint_manifest::Bus;
use serde::Serialize;
use zbus::connection::Builder;
use zbus::{Connection, DynamicType, Message, OwnedObjectPath};

use super::unit::{Properties, Unit};
use crate::runtime::blocking::{ANSWER, within};

const SYSTEMD: &str = "org.freedesktop.systemd1";
const PATH: &str = "/org/freedesktop/systemd1";
const MANAGER: &str = "org.freedesktop.systemd1.Manager";
const PROPERTIES: &str = "org.freedesktop.DBus.Properties";

/// A unit's name, and nine fields about its state.
type Listed = (
    String,
    String,
    String,
    String,
    String,
    String,
    OwnedObjectPath,
    u32,
    String,
    OwnedObjectPath,
);

pub struct Manager(Connection);

/// Connects, and runs `task` for at most `limit`.
pub fn with_manager<T>(
    bus: Bus,
    limit: Duration,
    task: impl AsyncFnOnce(&Manager) -> zbus::Result<T>,
) -> Result<T> {
    let outcome = within(limit, async {
        let builder = match bus {
            Bus::System => Builder::system(),
            Bus::User => Builder::session(),
        };
        task(&Manager(builder.build().await?)).await
    })?;
    let late = || Error::failed(format!("systemd gave no answer in {} s", limit.as_secs()));
    outcome
        .ok_or_else(late)?
        .map_err(|error| explain(bus, &error))
}

/// Every service that is loaded or has a unit file, in name order. Templates are left out.
pub fn units(bus: Bus) -> Result<Vec<Unit>> {
    with_manager(bus, ANSWER * 3, async |manager| {
        let any_service = (Vec::<&str>::new(), vec!["*.service"]);
        let loaded = manager.call("ListUnitsByPatterns", &any_service).await?;
        let loaded: Vec<Listed> = loaded.body().deserialize()?;
        let files = manager.call("ListUnitFilesByPatterns", &any_service);
        let files: Vec<(String, String)> = files.await?.body().deserialize()?;
        let files = (files.iter()).filter_map(|(path, _)| Path::new(path).file_name()?.to_str());
        let names = loaded.iter().map(|unit| unit.0.as_str()).chain(files);
        let mut units = Vec::new();
        for name in BTreeSet::from_iter(names.filter(|name| !name.ends_with("@.service"))) {
            let unit = manager.properties(name).await?;
            // Under an alias, a unit would be listed twice.
            if unit.load_state == "loaded" && unit.id == name {
                units.push(unit.into_unit());
            }
        }
        Ok(units)
    })
}

impl Manager {
    pub async fn call(
        &self,
        method: &str,
        arguments: &(impl Serialize + DynamicType),
    ) -> zbus::Result<Message> {
        (self.0)
            .call_method(Some(SYSTEMD), PATH, Some(MANAGER), method, arguments)
            .await
    }

    /// All from one moment, so that a state and the result that goes with it cannot be mixed up.
    pub async fn properties(&self, name: &str) -> zbus::Result<Properties> {
        let path = self.call("LoadUnit", &name).await?;
        let path: OwnedObjectPath = path.body().deserialize()?;
        let of_every_interface = "";
        let reply = (self.0).call_method(
            Some(SYSTEMD),
            &path,
            Some(PROPERTIES),
            "GetAll",
            &of_every_interface,
        );
        reply.await?.body().deserialize()
    }
}

fn explain(bus: Bus, error: &zbus::Error) -> Error {
    let is_denial = |name: &str| {
        name.ends_with(".AccessDenied") || name.ends_with(".InteractiveAuthorizationRequired")
    };
    Error::failed(match (error, bus) {
        (zbus::Error::MethodError(name, ..), _) if is_denial(name) => {
            "systemd does not let this user do that; run as root, or allow it with a polkit rule"
                .to_owned()
        }
        (zbus::Error::MethodError(_, Some(text), _), _) => format!("systemd answered: {text}"),
        (_, Bus::System) => format!("cannot ask systemd: {error}; check that D-Bus is running"),
        (_, Bus::User) => format!(
            "cannot ask this user's systemd: {error}; run as the unit's owner, after `loginctl enable-linger`"
        ),
    })
}
