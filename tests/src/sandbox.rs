//! One test's own folder. Commands run in it, and every path given here is relative to it.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use savepoint_repository::{Access, Repository};
use serde_json::Value;
use tempfile::TempDir;

use crate::command::Cmd;
use crate::machine::{binary, is_root, scratch_folder, search_path, tool};
use crate::point::snapshot;
use crate::tree::Tree;

pub const PASSWORD: &str = "correct horse";
pub const NOBODY: u32 = 65534;

/// The volumes of a new sandbox, as a part of a target file.
pub const TWO_VOLUMES: &str = "volumes:
  - {name: world, path: data/world, mountPath: /data}
  - {name: extra, path: data/extra}
";

/// Holds `target.yaml`, the repository `repo`, the state folder `state` and volumes under `data`.
pub struct Sandbox {
    folder: TempDir,
    engine: String,
    user: Option<u32>,
}

impl Sandbox {
    /// The server `survival` with [`TWO_VOLUMES`], a few files in each, and an empty repository.
    pub fn new(engine: &str) -> Self {
        let sandbox = Self::without_repository(engine);
        sandbox.savepoint("init").ok();
        sandbox
    }

    pub fn without_repository(engine: &str) -> Self {
        let folder = TempDir::with_prefix_in("savepoint-test-", scratch_folder()).unwrap();
        let sandbox = Self {
            folder,
            engine: engine.to_owned(),
            user: None,
        };
        sandbox.target(TWO_VOLUMES);
        sandbox.write("data/world/level.dat", "level 1");
        sandbox.write("data/world/players/alex.dat", "alex has 3 diamonds");
        sandbox.write("data/extra/mod.cfg", "difficulty=easy");
        sandbox.mkdir("tmp");
        sandbox
    }

    /// Rewrites `target.yaml`: the name, the repository and the engine, followed by `rest`.
    pub fn target(&self, rest: &str) {
        self.target_of("survival", rest);
    }

    pub fn target_of(&self, server: &str, rest: &str) {
        let engine = &self.engine;
        self.write(
            "target.yaml",
            format!("name: {server}\nrepository: ./repo\nengine: {engine}\n{rest}"),
        );
    }

    /// Replaces each `old` in `target.yaml`, which must have one.
    #[track_caller]
    pub fn edit_target(&self, old: &str, new: &str) {
        let target = self.read("target.yaml");
        assert!(target.contains(old), "no {old} in {target}");
        self.write("target.yaml", target.replace(old, new));
    }

    /// From now on commands run without privileges, as the owner of all that is here now.
    pub fn drop_privileges(&mut self) {
        if !is_root() {
            return;
        }
        // The build folder may be closed to other users. `cp` copies, because a file that this
        // process had open for writing while another test forked cannot be executed.
        self.mkdir("bin");
        self.command(tool("cp"))
            .args([binary("savepoint"), tool("restic")])
            .arg("bin")
            .ok();
        self.run(&format!("chown -hR {NOBODY}:{NOBODY} .")).ok();
        self.user = Some(NOBODY);
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(path)
    }

    pub fn mkdir(&self, path: impl AsRef<Path>) {
        fs::create_dir_all(self.path(path)).unwrap();
    }

    /// Writes in place, and makes the folders above.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        self.mkdir(path.parent().unwrap());
        fs::write(path, content).unwrap();
    }

    pub fn write_script(&self, path: &str, body: &str) {
        self.write("tmp/script", format!("#!/bin/sh\n{body}\n"));
        self.run("install -D tmp/script").arg(path).ok();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    pub fn remove(&self, path: impl AsRef<Path>) {
        let path = self.path(path);
        fs::remove_file(&path)
            .or_else(|_| fs::remove_dir_all(&path))
            .unwrap();
    }

    pub fn chmod(&self, path: impl AsRef<Path>, mode: u32) {
        fs::set_permissions(self.path(path), Permissions::from_mode(mode)).unwrap();
    }

    pub fn tree(&self, path: impl AsRef<Path>) -> Tree {
        Tree::read(&self.path(path))
    }

    /// The command lines of the processes that work in this folder, orphans too.
    pub fn processes(&self) -> Vec<String> {
        let folder = self.folder.path().canonicalize().unwrap();
        let processes = fs::read_dir("/proc").unwrap().flatten();
        processes
            .map(|process| process.path())
            .filter(|process| fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd == folder))
            .filter_map(|process| fs::read_to_string(process.join("cmdline")).ok())
            .map(|line| line.replace('\0', " "))
            .collect()
    }

    /// Any program, with this sandbox's password and state folder in its environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Cmd {
        let mut path = self.path("bin:").into_os_string();
        path.push(search_path());
        let command = Cmd::new(program)
            .current_dir(self.folder.path())
            .env("PATH", path)
            .env("HOME", self.path("home"))
            .env("TMPDIR", self.path("tmp"))
            .env("RESTIC_PASSWORD", PASSWORD)
            .env("SAVEPOINT_STATE_DIR", self.path("state"))
            .env("SAVEPOINT_TEST_CHEAP_KEY", "1");
        match self.user {
            Some(id) => command.user(id),
            None => command,
        }
    }

    /// A program and its arguments. Here and below, `line` is split at spaces; no shell reads it.
    pub fn run(&self, line: &str) -> Cmd {
        let mut words = line.split_whitespace();
        self.command(words.next().unwrap()).args(words)
    }

    /// `savepoint -f target.yaml …`
    pub fn savepoint(&self, line: &str) -> Cmd {
        self.savepoint_without_target(&format!("-f target.yaml {line}"))
    }

    pub fn savepoint_without_target(&self, line: &str) -> Cmd {
        let program = if self.user.is_some() {
            self.path("bin/savepoint")
        } else {
            binary("savepoint")
        };
        self.command(program).args(line.split_whitespace())
    }

    /// Stock restic on this sandbox's repository.
    pub fn restic(&self, line: &str) -> Cmd {
        let program = if self.user.is_some() {
            self.path("bin/restic")
        } else {
            tool("restic")
        };
        self.command(program)
            .args(["-r", "repo", "--no-cache"])
            .args(line.split_whitespace())
    }

    /// Takes a backup and returns what `--json` printed.
    #[track_caller]
    pub fn backup(&self) -> Value {
        self.savepoint("backup").json()
    }

    /// `savepoint restore …`, confirmed, of a server that is known to be stopped.
    pub fn restore(&self, line: &str) -> Cmd {
        self.savepoint(&format!("restore {line} --yes --assume-stopped"))
    }

    /// What `savepoint list` shows, oldest first.
    #[track_caller]
    pub fn points(&self) -> Vec<Value> {
        self.savepoint("list").json().as_array().unwrap().clone()
    }

    /// For changes that no command can make.
    pub fn open_repository(&self) -> Repository {
        let access = Access {
            location: self.path("repo").to_str().unwrap().into(),
            password: PASSWORD.into(),
            ..Access::default()
        };
        Repository::open(&access).unwrap()
    }

    /// Has stock restic read and check every byte of the repository.
    #[track_caller]
    pub fn check_repository(&self) {
        self.restic("check --read-data --no-lock").ok();
    }

    /// Has stock restic restore `point`. Returns the new folder that holds its volumes by name.
    #[track_caller]
    pub fn extract_with_restic(&self, point: &Value) -> PathBuf {
        let into = TempDir::with_prefix_in("restic-", self.folder.path())
            .unwrap()
            .keep();
        self.chmod(&into, 0o777);
        let snapshot = snapshot(point);
        self.restic(&format!("restore {snapshot} --no-lock --target"))
            .arg(&into)
            .ok();
        into.join("volumes")
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if std::thread::panicking() && std::env::var_os("SAVEPOINT_TEST_KEEP").is_some() {
            self.folder.disable_cleanup(true);
            eprintln!("kept {}", self.folder.path().display());
        } else if !is_root() {
            // Read-only folders could not be emptied.
            self.run("chmod -R u+rwX .").run();
        }
    }
}

/// Bytes that do not compress, the same for the same seed.
pub fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    let mut bytes = Vec::with_capacity(length + 8);
    while bytes.len() < length {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        bytes.extend_from_slice(&state.to_le_bytes());
    }
    bytes.truncate(length);
    bytes
}
