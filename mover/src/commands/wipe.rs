//! `savepoint wipe`

use savepoint_engine::Control;
use savepoint_engine::error::Result;
use savepoint_engine::restore::Wanted;
use savepoint_host::Settings;

use super::replace::{self, Flags};
use crate::output::Output;

/// Empty a server's volumes, after saving what is there; excluded paths stay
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

pub fn run(settings: &Settings, args: Args, control: &Control) -> Result<Output> {
    let request = args.flags.request(Wanted::Nothing(args.volumes));
    replace::run(settings, &request, &args.flags, control)
}
