//! Mounts in a namespace that only the test's thread and its child processes share.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::thread::{UnshareFlags, unshare_unsafe};

use crate::command::Cmd;
use crate::machine::{binary, skip, tool};
use crate::sandbox::Sandbox;

/// Unmounted on drop. The constructors return `None`, and report a skip, without the privilege.
pub struct Mount(PathBuf);

impl Mount {
    /// An empty file system of `size`, such as `4m`.
    pub fn tmpfs(at: &Path, size: &str) -> Option<Self> {
        Self::new(
            at,
            &[
                "-t",
                "tmpfs",
                "-o",
                &format!("size={size},mode=755"),
                "tmpfs",
            ],
        )
    }

    /// An empty ext4 file system of 16 MiB, kept in the file `image`.
    pub fn ext4(at: &Path, image: &Path) -> Option<Self> {
        Cmd::new(tool("mkfs.ext4"))
            .args(["-q", "-I", "256"])
            .arg(image)
            .arg("16M")
            .ok();
        Self::image(at, image)
    }

    /// An empty XFS of the least size that there is, kept in the sparse file `image`.
    pub fn xfs(at: &Path, image: &Path) -> Option<Self> {
        File::create(image).unwrap().set_len(300 << 20).unwrap();
        Cmd::new(tool("mkfs.xfs")).arg("-q").arg(image).ok();
        Self::image(at, image)
    }

    /// The file system that the file `image` holds.
    pub fn image(at: &Path, image: &Path) -> Option<Self> {
        if !Path::new("/dev/loop-control").exists() {
            skip("needs loop devices");
            return None;
        }
        Self::new(at, &["-o", "loop", image.to_str().unwrap()])
    }

    /// Shows the file or folder `from` in place of the existing `at`.
    pub fn bind(at: &Path, from: &Path) -> Option<Self> {
        Self::new(at, &["--bind", from.to_str().unwrap()])
    }

    /// Shows the folder `from` through FUSE, with bindfs and its `options`.
    pub fn fuse(at: &Path, from: &Path, options: &str) -> Option<Self> {
        prepare(at)?;
        let bindfs = Cmd::new(tool("bindfs")).args(["-o", options]);
        bindfs.args([from, at]).ok();
        Some(Self(at.to_owned()))
    }

    /// overlayfs as containers have it, where a folder of `lower` cannot be renamed.
    pub fn overlay(at: &Path, lower: &Path) -> Option<Self> {
        let mut options = format!("redirect_dir=nofollow,lowerdir={}", lower.display());
        for layer in ["upper", "work"] {
            let folder = lower.with_extension(layer);
            std::fs::create_dir(&folder).unwrap();
            options += &format!(",{layer}dir={}", folder.display());
        }
        Self::new(at, &["-t", "overlay", "-o", &options, "overlay"])
    }

    /// mergerfs, which makes a file on the first of `disks` that has its folder.
    pub fn pool(at: &Path, disks: &[PathBuf]) -> Option<Self> {
        prepare(at)?;
        let options = ["-o", "category.create=epff,minfreespace=0"];
        let mergerfs = Cmd::new(tool("mergerfs")).args(options);
        mergerfs
            .arg(std::env::join_paths(disks).unwrap())
            .arg(at)
            .ok();
        Some(Self(at.to_owned()))
    }

    /// Makes an existing folder read-only, even for root.
    pub fn read_only(at: &Path) -> Option<Self> {
        Self::new(at, &["-o", "bind,ro", at.to_str().unwrap()])
    }

    pub fn resize(&self, size: &str) {
        mount(&["-o", &format!("remount,size={size}")], &self.0);
    }

    fn new(at: &Path, args: &[&str]) -> Option<Self> {
        prepare(at)?;
        mount(args, at);
        Some(Self(at.to_owned()))
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        let _ = Command::new(tool("umount"))
            .arg("--lazy")
            .arg(&self.0)
            .status();
    }
}

impl Sandbox {
    /// Runs the shell's `script`, with `savepoint` as `$0`, where each call in `folder` blocks, as it
    /// does on NFS once the server is gone. The stand-in is a FUSE mount that nobody serves. Needs root.
    pub fn with_dead_mount(&self, folder: &str, script: &str) -> Cmd {
        let script = format!(
            "exec 3<>/dev/fuse
            mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 nas {folder}
            {script}"
        );
        let shell = self.run("unshare --mount sh -ec").arg(script);
        shell.arg(binary("savepoint"))
    }
}

/// Gives this thread mounts of its own, and makes the mount point.
fn prepare(at: &Path) -> Option<()> {
    // SAFETY: only unsharing the file descriptor table is unsound, and this does not.
    #[allow(unsafe_code)]
    if let Err(error) = unsafe { unshare_unsafe(UnshareFlags::NEWNS) } {
        skip(&format!("needs root to mount ({error})"));
        return None;
    }
    mount(&["--make-rprivate"], Path::new("/"));
    if !at.exists() {
        std::fs::create_dir_all(at).unwrap();
    }
    Some(())
}

fn mount(args: &[&str], at: &Path) {
    Cmd::new(tool("mount")).args(args).arg(at).ok();
}
