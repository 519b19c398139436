//! `savepoint ui`

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use super::status::Sources;
use crate::output::Output;
use savepoint_engine::Control;
use savepoint_engine::error::{Code, Context, Error, Result};
use savepoint_host::read_up_to;
use savepoint_host::search::Scope;
use savepoint_web::Gate;

const LARGEST_TOKEN: usize = 4096;
/// For each repository of a host. A slower one shows a reading later.
const PATIENCE: Duration = Duration::from_secs(5);

/// Serve a read-only page and JSON API of the servers, their points and what each covers
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint -r /backups ui
  savepoint ui survival.yaml creative.yaml
  savepoint ui --cluster")]
pub struct Args {
    #[command(flatten)]
    sources: Sources,
    /// Any address but loopback needs a token
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7283")]
    listen: SocketAddr,
    /// Read the token from this file [default: the variable SAVEPOINT_UI_TOKEN holds it]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A host name that the page is reached by, beside localhost and IP addresses; needs a token
    #[arg(long, value_name = "NAME")]
    host: Vec<String>,
    /// How long to wait between two readings
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = interval)]
    refresh: Duration,
}

fn interval(text: &str) -> Result<Duration, String> {
    savepoint_manifest::duration(text).map_err(|problem| problem.to_string())
}

pub fn run(scope: &Scope, args: Args, control: &Control) -> Result<Output> {
    let token = match &args.token_file {
        Some(file) => {
            let bytes = read_up_to(file, LARGEST_TOKEN)?;
            let text = savepoint_manifest::decode_text(&bytes).map_err(|cause| {
                let message = format!("{} is not text: {cause}; save it as UTF-8", file.display());
                Error::new(Code::Usage, message)
            })?;
            Some(text.into_owned())
        }
        None => std::env::var("SAVEPOINT_UI_TOKEN").ok(),
    };
    let gate = Gate::new(args.listen, token.as_deref(), args.host)?;
    let sources = args.sources.open(scope, PATIENCE, control)?;
    savepoint_web::serve(listen(args.listen)?, gate, sources, args.refresh, control)?;
    Ok(Output::new([], json!({})))
}

pub fn listen(address: SocketAddr) -> Result<TcpListener> {
    let cannot = || format!("cannot listen on {address} (--listen names another address)");
    let listener = TcpListener::bind(address).context(cannot)?;
    let bound = listener.local_addr().context(cannot)?;
    tracing::info!("listening on http://{bound}/");
    Ok(listener)
}
