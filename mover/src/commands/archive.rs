//! `savepoint export` and `savepoint import`

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use savepoint_engine::Control;
use savepoint_engine::archive::{self, Compression, Destination, NewFile};
use savepoint_engine::error::{Code, Context, Error, Result};
use savepoint_host::{HostTarget, Settings, home, tasks};
use serde_json::json;

use crate::output::Output;
use crate::when::At;

/// Write a point as a tar or zip archive, with its manifest first
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  savepoint -f survival.yaml export latest survival.tar.zst\n  savepoint -f survival.yaml export --at '2h ago' players.zip --only world/playerdata\n  savepoint -f survival.yaml export 3fa9 - | ssh nas 'cat > survival.tar'"
)]
pub struct Export {
    /// `latest`, `good`, or the start of an id from `list`
    #[arg(required_unless_present = "at")]
    point: Option<OsString>,
    /// A new file, which is a zip if it ends in .zip, or - for standard output
    #[arg(value_name = "FILE", required_unless_present = "at")]
    archive: Option<PathBuf>,
    #[command(flatten)]
    at: At,
    /// Write only this volume, or what matches in it
    #[arg(long, value_name = "VOLUME[/GLOB]")]
    only: Vec<String>,
    /// How to compress a tar [default: by the file's ending: .gz, .tgz, .zst, .xz, .bz2]
    #[arg(long, value_parser = compression())]
    compression: Option<Compression>,
}

/// Make a point from a zip or a tar archive (plain, gzip, zstd, xz or bzip2)
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint -r /backups import survival.tar.zst                        # one that `export` wrote
  savepoint -f survival.yaml import world-20270101.tgz --map .=world   # another tool's
  savepoint -f survival.yaml import map.mcworld --map .=data/worlds/a  # into a folder of a volume")]
pub struct Import {
    /// The archive, or - for standard input
    #[arg(value_name = "FILE")]
    archive: PathBuf,
    /// For another tool's archive: which of its folders is which volume, or which folder in one
    #[arg(long, value_name = "FROM=VOLUME[/FOLDER]")]
    map: Vec<String>,
}

fn compression() -> impl TypedValueParser<Value = Compression> {
    let names = PossibleValuesParser::new(["none", "gzip", "zstd", "xz", "bzip2"]);
    names.map(|name| match name.as_str() {
        "gzip" => Compression::Gzip,
        "zstd" => Compression::Zstd,
        "xz" => Compression::Xz,
        "bzip2" => Compression::Bzip2,
        _ => Compression::None,
    })
}

pub fn export(
    settings: &Settings,
    args: &Export,
    as_json: bool,
    control: &Control,
) -> Result<Output> {
    let (point, path) = (args.at).point_and_path(args.point.as_deref(), args.archive.as_deref())?;
    let path = path.ok_or_else(|| Error::usage("name the FILE to write, or -"))?;
    let path = &home::expand(path)?;
    let is_stream = path == Path::new("-");
    if is_stream && (as_json || io::stdout().is_terminal()) {
        return Err(Error::usage(
            "an archive cannot be written to a terminal, or to standard output with --json; name a file",
        ));
    }
    let mut stdout = io::stdout();
    let to = match is_stream {
        true => Destination::Stream(&mut stdout, args.compression.unwrap_or(Compression::None)),
        false => Destination::File(NewFile::new(path.clone(), args.compression)?),
    };
    let loaded = HostTarget::load(settings)?;
    let point = tasks::export::export(&loaded, &point, &args.only, to, control)?;
    if is_stream {
        return Ok(Output::from(()));
    }
    let share = if args.only.is_empty() {
        ""
    } else {
        "a part of "
    };
    Ok(Output::new(
        [format!(
            "Wrote {share}point {} to {}.",
            point.label(),
            path.display()
        )],
        json!({"id": point.id(), "file": path.to_string_lossy(), "only": args.only}),
    ))
}

pub fn import(settings: &Settings, args: &Import, control: &Control) -> Result<Output> {
    let (loaded, path) = (HostTarget::load(settings)?, &home::expand(&args.archive)?);
    let input = match path == Path::new("-") {
        true => io::stdin().as_fd().try_clone_to_owned().map(File::from),
        false => File::open(path),
    };
    let input = input
        .context(|| format!("cannot read {}", path.display()))
        .map_err(|error| error.with_code(Code::Usage))?;
    let name = path.file_name();
    let request = archive::Import {
        map: args.map.clone(),
        note: name.map(|name| format!("imported from {}", name.display())),
    };
    let point = tasks::import::import(&loaded, input, &request, control)?;
    let until = match point.is_kept() {
        true => "release it with `savepoint keep --release`",
        false => "forget it",
    };
    let line = format!(
        "Imported point {} (consistency: {}). It stays until you {until}.",
        point.label(),
        point.achieved()
    );
    Ok(Output::new([line], point.to_json()))
}
