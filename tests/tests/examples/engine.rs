//! Hosts with Docker and Podman, and game servers in their containers.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use savepoint_tests::{Cmd, binary, project_root, tool};

use crate::machine::{GAME, Machine};

/// A host whose `itzg/minecraft-server` is the test game, with its world in `/data`.
pub fn own_host() -> Option<Arc<Machine>> {
    let host = Machine::boot(&["--docker"])?;
    for program in [binary("test-game"), tool("busybox")] {
        Cmd::new(project_root().join("images/add-program"))
            .args([program, host.path("/srv/image"), "/bin".into()])
            .ok();
    }
    host.put("/srv/image/bin/game", GAME);
    host.put("/etc/savepoint/password", "p");
    host.sh("chroot /srv/image /bin/busybox --install -s /bin")
        .ok();
    import_game(&host, "docker");
    Some(Arc::new(host))
}

/// For tests that leave the engine running and the power on.
pub fn shared_host() -> Option<Arc<Machine>> {
    static HOST: Mutex<Weak<Machine>> = Mutex::new(Weak::new());
    let mut shared = HOST.lock().unwrap_or_else(PoisonError::into_inner);
    let host = shared.upgrade().or_else(own_host)?;
    *shared = Arc::downgrade(&host);
    Some(host)
}

pub fn import_game(host: &Machine, engine: &str) {
    host.sh(&format!(
        r#"tar -C /srv/image -c . | {engine} import -c 'WORKDIR /data' -c 'CMD ["/bin/game"]' - itzg/minecraft-server"#
    ))
    .ok();
}

/// One container, with its world in `/srv/NAME` and a target of its own.
pub struct Game<'a> {
    pub host: &'a Machine,
    /// `docker` or `podman`.
    pub engine: &'a str,
    pub name: &'a str,
}

impl<'a> Game<'a> {
    /// Returns once it takes RCON connections. `options` are those of `docker run`.
    pub fn run(host: &'a Machine, engine: &'a str, name: &'a str, options: &str) -> Self {
        let game = Self { host, engine, name };
        game.target(&format!("runtime: {{{engine}: {name}}}"));
        host.sh(&format!(
            "mkdir -p /srv/{name}; {engine} run -d --name {name} -e RCON_PASSWORD=only-{name}-knows \
            -v /srv/{name}:/data {options} itzg/minecraft-server"
        ))
        .ok();
        game.await_up();
        game
    }

    pub fn target(&self, rest: &str) {
        let name = self.name;
        let text = format!(
            "name: {name}\nrepository: /srv/{name}-backups\npasswordFile: /etc/savepoint/password
profile: minecraft-java\nallowStop: true\n{rest}"
        );
        std::fs::write(self.host.path(&format!("/srv/{name}.yaml")), text).unwrap();
    }

    pub fn savepoint(&self, line: &str) -> Cmd {
        self.with("", line)
    }

    /// Runs `savepoint` with these variables.
    pub fn with(&self, variables: &str, line: &str) -> Cmd {
        let name = self.name;
        self.host
            .sh(&format!("{variables} savepoint -f /srv/{name}.yaml {line}"))
    }

    /// Runs the engine's `verb` on the container.
    pub fn order(&self, verb: &str) {
        let Self { engine, name, .. } = self;
        self.host.sh(&format!("{engine} {verb} {name}")).ok();
    }

    pub fn await_up(&self) {
        let Self { engine, name, .. } = self;
        self.host
            .wait_for(&format!("{engine} exec {name} netstat -ltn | grep 25575"));
    }

    /// Its state and its restart policy, such as `running always`.
    pub fn state(&self) -> String {
        let Self { engine, name, .. } = self;
        let format = "{{.State.Status}} {{.HostConfig.RestartPolicy.Name}}";
        let said = self
            .host
            .sh(&format!("{engine} inspect -f '{format}' {name}"));
        said.ok().stdout.trim().to_owned()
    }

    pub fn set_level(&self, word: &str) {
        std::fs::write(self.level_file(), format!("{word}\n")).unwrap();
    }

    pub fn level(&self) -> String {
        let level = std::fs::read_to_string(self.level_file());
        level.unwrap().trim().to_owned()
    }

    fn level_file(&self) -> std::path::PathBuf {
        self.host.path(&format!("/srv/{}/level.dat", self.name))
    }
}
