//! SFTP as a protocol: each try uses the connection that there is, or makes a new one.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use bytes::Bytes;
use openssh_sftp_protocol::file_attrs::Permissions;
use openssh_sftp_protocol::request::RequestInner as Call;
use tokio::sync::{Mutex, OnceCell};

use super::writing::{Writer, sync_parent};
use super::{Address, channel::Dial, client::Client, command, listing, reading};
use crate::Result;
use crate::storage::limit::Limit;
use crate::storage::remote::protocol::{Attempt, Download, Protocol};
use crate::storage::{Folder, Listed, Name, Settings};

pub struct Sftp {
    dial: Dial,
    root: PathBuf,
    /// The last try at connecting, and when it ended.
    connection: Mutex<Option<(Attempt<Arc<Client>>, Instant)>>,
    is_shared: OnceCell<bool>,
    upload: Limit,
    download: Arc<Limit>,
}

impl Sftp {
    pub fn new(settings: &Settings, address: Address) -> Result<Self> {
        let server = match address.host.as_str() {
            "" => "the SFTP server",
            host => host,
        };
        Ok(Self {
            dial: Dial {
                words: command::words(settings, &address)?,
                server: server.into(),
                stall: settings.stall(),
                secrets: settings.secrets.clone(),
            },
            root: address.path.into(),
            connection: Mutex::default(),
            is_shared: OnceCell::new(),
            upload: settings.upload_limit(),
            download: Arc::new(settings.download_limit()),
        })
    }

    async fn client(&self) -> Attempt<Arc<Client>> {
        let asked = Instant::now();
        let mut connection = self.connection.lock().await;
        match &*connection {
            Some((Ok(client), _)) if client.is_connected() => return Ok(client.clone()),
            // All who waited share one failed login, since servers ban those who fail often.
            Some((Err(failure), ended)) if *ended > asked => return Err(failure.clone()),
            _ => *connection = None,
        }
        let outcome = Client::connect(&self.dial).await;
        *connection = Some((outcome.clone(), Instant::now()));
        outcome
    }

    async fn writer(&self) -> Attempt<Writer<'_>> {
        let client = self.client().await?;
        let is_shared = self.is_shared.get_or_try_init(|| async {
            let config = client.stat(&self.path(Name::Config)).await;
            config.map(|config| {
                let mode = config.and_then(|config| config.get_permissions());
                mode.is_some_and(|mode| mode.contains(Permissions::READ_BY_GROUP))
            })
        });
        Ok(Writer {
            is_shared: *is_shared.await?,
            client,
            root: &self.root,
            limit: &self.upload,
        })
    }

    fn path(&self, name: Name) -> PathBuf {
        self.root.join(name.to_string())
    }
}

#[async_trait]
impl Protocol for Sftp {
    async fn create(&self) -> Attempt<()> {
        let writer = self.writer().await?;
        for folder in Folder::ALL {
            let folder = self.root.join(folder.name());
            writer.make_folders(&folder, Path::new("")).await?;
        }
        Ok(())
    }

    async fn put(&self, name: Name, bytes: Bytes) -> Attempt<()> {
        self.writer().await?.save(name, &bytes).await
    }

    async fn get(&self, name: Name, range: Option<Range<u64>>) -> Attempt<Download> {
        let client = self.client().await?;
        reading::read(&client, &self.path(name), range, self.download.clone()).await
    }

    async fn list(&self, folder: Folder) -> Attempt<Vec<Listed>> {
        listing::list(&self.client().await?, &self.root, folder).await
    }

    async fn delete(&self, name: Name) -> Attempt<()> {
        let (client, path) = (self.client().await?, self.path(name));
        client.perform(Call::Remove(path.as_path().into())).await?;
        sync_parent(&client, &path).await
    }
}
