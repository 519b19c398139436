//! `savepoint wipe`

use super::replace::{self, Flags};
use super::setup::Setup;
use super::{Global, Output};
use crate::error::Result;
use crate::restore::Wanted;

/// Empty the volumes, after saving their present state; excluded paths stay
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint -f survival.yaml wipe --dry-run
  savepoint -f survival.yaml wipe world --yes")]
pub struct Args {
    /// The volumes to empty [default: the required ones]
    #[arg(value_name = "VOLUME")]
    volumes: Vec<String>,
    #[command(flatten)]
    flags: Flags,
}

pub fn run(global: &Global, args: Args) -> Result<Output> {
    replace::run(
        &Setup::load_under_own_name(global)?,
        args.flags.request(Wanted::Nothing(args.volumes)),
        &args.flags,
    )
}
