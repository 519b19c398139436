//! A sandbox as a whole host, for `savepoint setup` and the commands after it.

use crate::command::Cmd;
use crate::sandbox::Sandbox;

/// The default folder of targets of [`Sandbox::as_host`].
pub const TARGETS: &str = "home/.config/savepoint/targets";

impl Sandbox {
    /// `command` knows no password, and finds neither this machine's containers nor its units.
    pub fn as_host(&self, command: Cmd) -> Cmd {
        let nowhere = self.path("no-socket").display().to_string();
        command
            .without_env("RESTIC_PASSWORD")
            .env("XDG_CONFIG_HOME", self.path("home/.config"))
            .env("TZ", "Europe/Berlin")
            .env("DOCKER_HOST", format!("unix://{nowhere}"))
            .env("CONTAINER_HOST", format!("unix://{nowhere}"))
            .env("DBUS_SYSTEM_BUS_ADDRESS", format!("unix:path={nowhere}"))
            .env("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={nowhere}"))
    }

    /// `savepoint …` with no `-f` and no variable of restic's.
    pub fn plain(&self, line: &str) -> Cmd {
        self.as_host(self.savepoint_without_target(line))
    }

    /// `savepoint setup …`. Its Wings has no server, unless the test writes `wings.yml`.
    pub fn setup(&self, line: &str) -> Cmd {
        if !self.exists("wings.yml") {
            self.write("wings.yml", "system: {data: no-volumes}");
        }
        self.plain(&format!("setup --wings-config wings.yml {line}"))
    }
}
