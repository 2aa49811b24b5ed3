//! A `wasmill serve` process with its default settings, on embedded topics.

use std::fs::File;
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::client::Client;

const LOG: &str = "server.log";

pub struct Server {
    binary: PathBuf,
    address: SocketAddr,
    process: Child,
    folder: TempDir,
}

impl Server {
    pub async fn start(binary: &Path) -> Result<Self> {
        // The usual temporary folder may be in memory, where a sync costs nothing.
        let folder = TempDir::new_in(std::env::current_exe()?.with_file_name(""))?;
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let process = spawn(binary, address, folder.path())?;
        Self { binary: binary.into(), address, process, folder }.ready().await
    }

    /// Ends the process with SIGKILL, and starts another on its data.
    pub async fn crash(mut self) -> Result<Self> {
        self.process.kill()?;
        self.process.wait()?;
        self.process = spawn(&self.binary, self.address, self.folder.path())?;
        self.ready().await
    }

    async fn ready(mut self) -> Result<Self> {
        while async { self.client().await?.ksql("SHOW STREAMS;").await }.await.is_err() {
            if self.process.try_wait()?.is_some() {
                let log = std::fs::read_to_string(self.folder.path().join(LOG))?;
                bail!("the server stopped:\n{log}");
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(self)
    }

    pub async fn client(&self) -> Result<Client> {
        Client::connect(self.address).await
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }
}

fn spawn(binary: &Path, address: SocketAddr, folder: &Path) -> Result<Child> {
    Command::new(binary)
        .args(["serve", "--listen", &address.to_string(), "--data-dir"])
        .arg(folder.join("data"))
        .stderr(File::create(folder.join(LOG))?)
        .spawn()
        .with_context(|| format!("cannot run {}", binary.display()))
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
