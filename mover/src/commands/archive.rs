//! `savepoint export` and `savepoint import`

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;

use crate::output::Output;
use savepoint_engine::Control;
use savepoint_engine::archive::{self, Compression};
use savepoint_engine::disk::{self, Dir};
use savepoint_engine::error::{Code, Context, Error, Result};
use savepoint_engine::points;
use savepoint_host::Settings;
use savepoint_host::home;
use savepoint_host::{HostTarget, absolute};

/// Write a point as a tar or zip archive, with its manifest first
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  savepoint -f survival.yaml export latest survival.tar.zst\n  savepoint -f survival.yaml export 3fa9 - | ssh nas 'cat > survival.tar'"
)]
pub struct Export {
    point: String,
    /// A new file, which is a zip if it ends in .zip, or - for standard output
    #[arg(value_name = "FILE")]
    archive: PathBuf,
    /// Of a tar [default: by the file's ending: .gz, .tgz, .zst, .xz, .bz2]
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

enum Format {
    Tar(Compression),
    Zip,
}

impl Export {
    /// A file must be what its name says, or nobody can open it.
    fn format(&self) -> Result<Format> {
        let ending = self
            .archive
            .extension()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        let usage = |message: &str| Err(Error::new(Code::Usage, message));
        Ok(match (ending.as_str(), self.compression) {
            ("zip", None) => Format::Zip,
            ("zip", Some(_)) => return usage("--compression is for a tar; leave it out for a zip"),
            (_, Some(compression)) => Format::Tar(compression),
            ("gz" | "tgz", _) => Format::Tar(Compression::Gzip),
            ("zst" | "zstd" | "tzst", _) => Format::Tar(Compression::Zstd),
            ("xz" | "txz", _) => Format::Tar(Compression::Xz),
            ("bz2" | "tbz" | "tbz2", _) => Format::Tar(Compression::Bzip2),
            ("7z" | "rar" | "lz4" | "lz" | "lzma" | "mcworld", _) => {
                return usage(&format!(
                    "Savepoint does not write .{ending}; name a .zip or a .tar.zst, or get the plain files with `restore --to`"
                ));
            }
            _ => Format::Tar(Compression::None),
        })
    }
}

pub fn export(
    settings: &Settings,
    args: &Export,
    as_json: bool,
    control: &Control,
) -> Result<Output> {
    let path = &home::expand(&args.archive)?;
    let is_stream = path == Path::new("-");
    if is_stream && (as_json || io::stdout().is_terminal()) {
        return Err(Error::new(
            Code::Usage,
            "an archive cannot go to a terminal or beside --json; name a file",
        ));
    }
    if !is_stream && path.symlink_metadata().is_ok() {
        return Err(Error::new(
            Code::Usage,
            format!("{} exists; name a new file", path.display()),
        ));
    }
    let format = args.format()?;
    let loaded = HostTarget::load(settings)?;
    let session = loaded.session(control)?;
    let point = points::resolve(&session, &args.point, loaded.server().as_ref())?;
    if let (true, Format::Tar(compression)) = (is_stream, &format) {
        let out = BufWriter::new(io::stdout().lock());
        archive::export_tar(&session, &point, *compression, out, control)?;
        return Ok(Output::verbatim(Vec::new()));
    }
    // It gets its name only once it is whole.
    let cannot = || format!("cannot write {}", path.display());
    let folder = absolute(path)?
        .parent()
        .map(Path::to_owned)
        .unwrap_or_default();
    let draft = tempfile::Builder::new()
        .prefix(".savepoint-export")
        .tempfile_in(&folder)
        .context(cannot)?;
    let out = BufWriter::new(draft.as_file());
    match format {
        Format::Tar(compression) => {
            archive::export_tar(&session, &point, compression, out, control)?
        }
        Format::Zip => archive::export_zip(&session, &point, out, control)?,
    }
    disk::sync(draft.as_file()).context(cannot)?;
    draft.persist_noclobber(path).context(cannot)?;
    Dir::open(&folder)
        .and_then(|dir| dir.sync())
        .context(cannot)?;
    Ok(Output::new(
        [format!(
            "Wrote point {} to {}.",
            point.label(),
            path.display()
        )],
        json!({"id": point.id(), "file": path.to_string_lossy()}),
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
    let session = loaded.session(control)?;
    let note = path
        .file_name()
        .map(|name| format!("imported from {}", name.display()));
    let point = archive::import(
        &session,
        input,
        &args.map,
        &loaded.target,
        &loaded.owner(),
        note,
        control,
    )?;
    if let Some(problem) = savepoint_engine::verdict::warning(&session, &point)? {
        tracing::warn!("{}", savepoint_manifest::printable(&problem.message));
    }
    loaded.note_standing(&session)?;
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
