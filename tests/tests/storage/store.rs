//! A sandbox whose repository is on a server of its own.

use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use savepoint_tests::{Cmd, Running, Sandbox, Sshd, TWO_VOLUMES, tool, wait_for};
use serde_json::Value;

use crate::proxy::Proxy;

pub const USER: &str = "backup-user";
pub const SECRET: &str = "hunter2-hunter2";

pub struct Store {
    server: Option<Running>,
    secret: String,
    pub sshd: Option<Sshd>,
    pub sandbox: Sandbox,
    pub location: String,
    pub port: u16,
    pub variables: Vec<(&'static str, String)>,
}

/// From below the ports that the kernel hands out, so no other test gets it while a server starts.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let first = 20_000 + (std::process::id() % 100) as u16 * 100;
    std::iter::repeat_with(|| first + TAKEN.fetch_add(1, Relaxed))
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

impl Store {
    pub fn at(location: &str) -> Self {
        let sandbox = Sandbox::without_repository("builtin");
        sandbox.write("target.yaml", format!("name: survival\n{TWO_VOLUMES}"));
        Self {
            server: None,
            secret: SECRET.into(),
            sshd: None,
            sandbox,
            location: location.into(),
            port: 0,
            variables: Vec::new(),
        }
    }

    pub fn local() -> Self {
        Self::at("./repo")
    }

    pub fn rclone() -> Self {
        Self::at("rclone:./repo")
    }

    pub fn rest() -> Self {
        Self::local().serve_rest("")
    }

    pub fn append_only() -> Self {
        Self::local().serve_rest("--append-only")
    }

    /// For a server that is yet to be started.
    pub fn with_secret(self, secret: &str) -> Self {
        let secret = secret.into();
        Self { secret, ..self }
    }

    /// Serves the folder `repo`.
    pub fn serve_rest(mut self, flags: &str) -> Self {
        let secret = self.secret.clone();
        self.serve(|sandbox, port| {
            let login = format!("--user {USER} --pass {secret}");
            sandbox.run(&format!(
                "rclone serve restic repo --addr 127.0.0.1:{port} {login} {flags}"
            ))
        });
        self.location = format!("rest:http://127.0.0.1:{}/", self.port);
        self.set("RESTIC_REST_USERNAME", USER);
        self.set("RESTIC_REST_PASSWORD", secret);
        self
    }

    pub fn s3() -> Self {
        Self::local().serve_s3()
    }

    /// The bucket does not exist yet. Its region is not the one that clients try first.
    pub fn serve_s3(mut self) -> Self {
        let secret = self.secret.clone();
        self.serve(|sandbox, port| {
            sandbox
                .run(&format!(
                    "minio server minio --quiet --address 127.0.0.1:{port}"
                ))
                .env("MINIO_ROOT_USER", USER)
                .env("MINIO_ROOT_PASSWORD", &secret)
                .env("MINIO_SITE_REGION", "eu-north-7")
                .env("MINIO_DOMAIN", "s3.localhost")
                .env("MINIO_API_REQUESTS_MAX", "1000")
                .env("MINIO_BROWSER", "off")
                .env("MINIO_UPDATE", "off")
        });
        let health = format!(
            "curl -sf http://127.0.0.1:{}/minio/health/cluster",
            self.port
        );
        wait_for("MinIO", || self.sandbox.run(&health).run().status.success());
        self.location = format!("s3:http://127.0.0.1:{}/bucket/some/path", self.port);
        self.set("AWS_ACCESS_KEY_ID", USER);
        self.set("AWS_SECRET_ACCESS_KEY", secret);
        self
    }

    pub fn serve(&mut self, command: impl Fn(&Sandbox, u16) -> Cmd) {
        let port = free_port();
        let mut server = command(&self.sandbox, port).spawn();
        wait_for("the server", || {
            assert!(!server.has_ended(), "{}", server.stderr());
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        (self.server, self.port) = (Some(server), port);
    }

    /// From now on, commands reach the server through the proxy.
    pub fn behind_proxy(&mut self) -> Proxy {
        let proxy = Proxy::start(Some(self.port));
        self.location = self
            .location
            .replace(&format!(":{}/", self.port), &format!(":{}/", proxy.port));
        proxy
    }

    pub fn set(&mut self, name: &'static str, value: impl Into<String>) {
        self.variables.push((name, value.into()));
    }

    pub fn configure(&self, command: Cmd) -> Cmd {
        let variables = self.variables.iter();
        let command = variables.fold(command, |command, (name, value)| command.env(name, value));
        command.env("RESTIC_REPOSITORY", &self.location)
    }

    pub fn savepoint(&self, line: &str) -> Cmd {
        self.configure(self.sandbox.savepoint(line))
    }

    pub fn restic(&self, line: &str) -> Cmd {
        self.configure(
            self.sandbox
                .command(tool("restic"))
                .args(line.split_whitespace()),
        )
    }

    /// What `savepoint list` shows, oldest first.
    #[track_caller]
    pub fn points(&self) -> Vec<Value> {
        self.savepoint("list").json().as_array().unwrap().clone()
    }

    /// Has MinIO issue temporary keys, and returns its XML. `more` are further arguments of curl's.
    pub fn assume_role(&self, more: &str) -> String {
        let line = format!(
            "curl -s --aws-sigv4 aws:amz:eu-north-7:sts -u {USER}:{SECRET} -d Action=AssumeRole&Version=2011-06-15 {more} http://127.0.0.1:{}/",
            self.port
        );
        self.sandbox.run(&line).ok().says("<SessionToken>").stdout
    }

    /// Copies a folder of the sandbox into the S3 server, where the repository is at `path`.
    pub fn upload(&self, folder: &str, to: &str) {
        let remote = format!(
            ":s3,provider=Minio,region=eu-north-7,access_key_id={USER},secret_access_key={SECRET},endpoint='http://127.0.0.1:{}':bucket/some/{to}",
            self.port
        );
        let copy = format!("rclone copy --transfers 16 --no-check-dest --s3-no-head {folder}");
        self.sandbox.run(&copy).arg(remote).ok();
    }

    #[track_caller]
    pub fn check(&self) {
        self.restic("check --read-data --no-lock").ok();
    }

    /// Extracts the latest point, which must equal the live volumes.
    #[track_caller]
    pub fn assert_restores(&self) {
        self.savepoint("restore latest --to out").ok();
        self.sandbox
            .tree("out/world")
            .assert_eq(&self.sandbox.tree("data/world"));
        self.sandbox.remove("out");
    }
}
