//! `savepoint ui`

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::time::Duration;

use savepoint_engine::Control;
use savepoint_engine::error::{Context, Error, Result};
use savepoint_host::read_up_to;
use savepoint_host::search::Scope;
use savepoint_web::{Gate, Mode, Page};
use serde_json::json;

use super::sources::Sources;
use crate::output::Output;

const LARGEST_TOKEN: usize = 4096;
/// How long each repository of a host gets to answer. A slower one shows after a later refresh.
const PATIENCE: Duration = Duration::from_secs(5);

/// Serve a page and JSON API of the servers, their points and their files
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint -r /backups ui
  savepoint ui survival.yaml creative.yaml
  savepoint ui --allow-actions --token-file /etc/savepoint/ui-token
  savepoint ui --cluster")]
pub struct Args {
    #[command(flatten)]
    sources: Sources,
    /// Serve the page there; any address but loopback needs a token
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7283")]
    listen: SocketAddr,
    #[command(flatten)]
    flags: PageFlags,
}

/// Those that `run` has too.
#[derive(clap::Args)]
#[group(id = "page")]
pub struct PageFlags {
    /// Let the page back up, restore, undo, keep and accept; needs a token
    #[arg(long)]
    allow_actions: bool,
    /// Read the page's token from this file [default: the variable SAVEPOINT_UI_TOKEN holds it]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A host name that the page is reached by, beside localhost and IP addresses; needs a token
    #[arg(long, value_name = "NAME")]
    host: Vec<String>,
    /// How long the page waits before it reads the servers again
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = interval)]
    refresh: Duration,
}

fn interval(text: &str) -> Result<Duration, String> {
    savepoint_manifest::duration(text).map_err(|problem| problem.to_string())
}

pub fn run(scope: &Scope, args: &Args, control: &Control) -> Result<Output> {
    let page = args
        .flags
        .open(args.listen, &args.sources, scope, control)?;
    args.flags.serve(page, control);
    Ok(Output::new([], json!({})))
}

impl PageFlags {
    pub fn open(
        &self,
        address: SocketAddr,
        sources: &Sources,
        scope: &Scope,
        control: &Control,
    ) -> Result<Page> {
        let mode = if self.allow_actions {
            Mode::Actions
        } else {
            Mode::ReadOnly
        };
        let gate = Gate::new(address, self.token()?.as_deref(), self.host.clone(), mode)?;
        let sources = sources.open(scope, PATIENCE, control)?;
        Page::open(listen(address, "the page is")?, gate, sources, control)
    }

    pub fn serve(&self, page: Page, control: &Control) {
        page.serve(self.refresh, control);
    }

    fn token(&self) -> Result<Option<String>> {
        let Some(file) = &self.token_file else {
            return Ok(std::env::var("SAVEPOINT_UI_TOKEN").ok());
        };
        let bytes = read_up_to(file, LARGEST_TOKEN)?;
        let text = savepoint_manifest::decode_text(&bytes).map_err(|cause| {
            let message = format!("{} is not text: {cause}; save it as UTF-8", file.display());
            Error::usage(message)
        })?;
        Ok(Some(text.into_owned()))
    }
}

/// `what` reads like "the page is".
pub fn listen(address: SocketAddr, what: &str) -> Result<TcpListener> {
    let cannot = || format!("cannot listen on {address} (another address may be free)");
    let listener = TcpListener::bind(address).context(cannot)?;
    let bound = listener.local_addr().context(cannot)?;
    tracing::info!("{what} listening on http://{bound}/");
    Ok(listener)
}
