//! Many servers in one service: what they cost while idle, and how long a round of backups takes.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};

use crate::tool::{PASSWORD, run};
use crate::world::{self, Set};

/// Of the set `regions`, for each server: about 30 MiB.
const SHARE: f64 = 0.02;
const IDLE: Duration = Duration::from_secs(30);
/// For the service to read the edit that makes a round due.
const NOTICE: Duration = Duration::from_secs(8);
const LONGEST: Duration = Duration::from_secs(3600);
const NEVER: &str = "0 0 29 2 *";

struct Host<'a> {
    savepoint: &'a Path,
    folder: &'a Path,
    names: Vec<String>,
}

/// Killed when it is dropped.
struct Service(Child);

/// Prints a table.
pub fn measure(savepoint: &Path, folder: &Path, count: usize, scale: f64) -> Result<()> {
    let names = Vec::from_iter((1..=count).map(|number| format!("server-{number}")));
    let host = Host {
        savepoint,
        folder,
        names,
    };
    host.make(scale)?;
    let service = host.start()?;
    println!("\n{count} servers, scale {scale}:\n\n| Measure | Service | restic |\n|---|---|---|");
    service.print_idle_cost("at the start")?;
    for (round, name) in [(1, "First backups"), (2, "Backups after play")] {
        let (ours, theirs) = (host.round(round)?, host.runs_of_restic()?);
        println!("| {name}, seconds | {ours:.1} | {theirs:.1} |");
        service.print_idle_cost("after that")?;
        (host.names.iter()).try_for_each(|name| world::play(&folder.join(name), 1))?;
    }
    println!("| Peak MiB | {:.1} | |", service.mebibytes("VmHWM")?);
    Ok(())
}

impl Host<'_> {
    fn make(&self, scale: f64) -> Result<()> {
        fs::create_dir(self.folder.join("targets"))?;
        self.schedule(NEVER)?;
        for (seed, name) in (1..).zip(&self.names) {
            world::make(&self.folder.join(name), Set::Regions, SHARE * scale, seed)?;
            let target = format!("volumes: [{{name: data, path: ../{name}}}]");
            fs::write(self.folder.join(format!("targets/{name}.yaml")), target)?;
        }
        run(self.command(self.savepoint).args(["-r", "repo", "init"]))?;
        // With one key, it costs each tool the same.
        run(self.command("cp").args(["-a", "repo", "for-restic"])).map(drop)
    }

    fn schedule(&self, cron: &str) -> Result<()> {
        let defaults = format!(
            "repository: ../repo\nstateDir: ../state\nschedule: {{cron: '{cron}', jitter: 0s}}\n\
             hooks: {{quiesce: [{{exec: ['true']}}], unquiesce: [{{exec: ['true']}}]}}"
        );
        let [new, file] = ["new", "targets/savepoint-defaults.yaml"].map(|at| self.folder.join(at));
        Ok(fs::write(&new, defaults).and_then(|()| fs::rename(new, file))?)
    }

    fn start(&self) -> Result<Service> {
        let mut command = self.command(self.savepoint);
        command.args(["run", "--targets", "targets"]);
        command
            .stdout(Stdio::null())
            .stderr(File::create(self.folder.join("log"))?);
        let service = Service(command.spawn()?);
        let has_record = |state: &fs::DirEntry| state.path().join("run.json").exists();
        self.wait_until(|| {
            let states = fs::read_dir(self.folder.join("state"))
                .into_iter()
                .flatten();
            Ok(states.flatten().filter(has_record).count() == self.names.len())
        })?;
        Ok(service)
    }

    /// Makes all servers due in the same second, and times them from then until the last point.
    fn round(&self, round: usize) -> Result<f64> {
        run(self.command("sync").args(["-f", "."]))?;
        let second = (SystemTime::now() + NOTICE)
            .duration_since(UNIX_EPOCH)?
            .as_secs();
        let (minute, hour) = (second / 60 % 60, second / 3600 % 24);
        self.schedule(&format!("{} {minute} {hour} * * *", second % 60))?;
        self.wait_until(|| {
            Ok(self.log()?.matches("saved point").count() >= round * self.names.len())
        })?;
        Ok((UNIX_EPOCH + Duration::from_secs(second))
            .elapsed()?
            .as_secs_f64())
    }

    fn runs_of_restic(&self) -> Result<f64> {
        let began = Instant::now();
        for name in &self.names {
            run(self
                .command("restic")
                .args(["-r", "for-restic", "backup", name]))?;
        }
        Ok(began.elapsed().as_secs_f64())
    }

    fn wait_until(&self, condition: impl Fn() -> Result<bool>) -> Result<()> {
        let began = Instant::now();
        while !condition()? {
            let log = self.log()?;
            let is_well = !log.to_lowercase().contains("error") && began.elapsed() < LONGEST;
            ensure!(is_well, "the service has failed:\n{log}");
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }

    fn log(&self) -> Result<String> {
        Ok(fs::read_to_string(self.folder.join("log"))?)
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder)
            .env("RESTIC_PASSWORD", PASSWORD);
        command.env("XDG_CACHE_HOME", self.folder.join("cache"));
        command
    }
}

impl Service {
    fn print_idle_cost(&self, when: &str) -> Result<()> {
        let before = self.processor_seconds()?;
        std::thread::sleep(IDLE);
        let percent = (self.processor_seconds()? - before) / IDLE.as_secs_f64() * 100.0;
        println!(
            "| Idle {when}, resident MiB | {:.1} | |",
            self.mebibytes("VmRSS")?
        );
        println!(
            "| Of that, not the program's file | {:.1} | |",
            self.mebibytes("RssAnon")?
        );
        println!("| Idle {when}, % of a core | {percent:.2} | |");
        Ok(())
    }

    fn mebibytes(&self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        let line = status.lines().find(|line| line.starts_with(field));
        let kib = line.and_then(|line| line.split_whitespace().nth(1));
        Ok(kib.context("the service has ended")?.parse::<f64>()? / 1024.0)
    }

    fn processor_seconds(&self) -> Result<f64> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0.id()))?;
        let fields = stat
            .rsplit(')')
            .next()
            .unwrap_or_default()
            .split_whitespace();
        let hundredths = fields.skip(11).take(2).map(str::parse::<f64>);
        Ok(hundredths.sum::<Result<f64, _>>()? / 100.0)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
