//! Every write of a file. A reader sees the old file or the whole new one, whenever kdbind dies.
//!
//! The new bytes go into a file without a name, which the kernel removes if the process ends. It
//! gets a name only when it is complete. Where the file system has no such files, it is a hidden
//! one, which only a kill can leave behind.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, RenameFlags};
use tempfile::{Builder, TempPath};
use xattr::FileExt;

use super::contents::Contents;
use super::discovery::DRAFT_PREFIX;
use super::identity::{Inode, Version};
use super::standard::{self, is_standard_stream};
use crate::bytes::pieces::Pieces;
use crate::resources::context::Watcher;

const SET_USER_ID: u32 = 0o4000;
const SET_GROUP_ID: u32 = 0o2000;

/// Standard output is named by `-`, or by a path such as `/dev/stdout`.
pub(crate) fn is_standard_output(path: &Path) -> bool {
    if is_standard_stream(path) {
        return true;
    }
    let is_device_name =
        ["/dev/stdout", "/dev/fd", "/proc"].iter().any(|start| path.starts_with(start));
    if !is_device_name {
        return false;
    }
    let metadata = standard::output().and_then(|output| output.metadata());
    metadata.is_ok_and(|output| Inode::at(path) == Some(Inode::of(&output)))
}

/// Whether `-o` names the input itself, and not another hard link to it. Inodes cannot tell, since
/// another run may replace the file between two looks.
pub(crate) fn is_same_entry(out: &Path, input: &Path) -> bool {
    if is_standard_stream(input) || is_standard_output(out) || !out.is_file() {
        return false;
    }
    matches!((fs::canonicalize(out), fs::canonicalize(input)), (Ok(out), Ok(input)) if out == input)
}

/// Whether `path` still leads to the file as it was read.
pub(crate) fn is_current(path: &Path, read: &Contents) -> bool {
    fs::metadata(path).is_ok_and(|now| Version::of(&now) == Version::of(&read.metadata))
}

/// Writes the OUT of `-o`. A device or a pipe is written to, and anything else is replaced.
pub(crate) fn write(path: &Path, bytes: &Pieces, input: &Contents) -> io::Result<()> {
    if is_standard_output(path) {
        let output = standard::output()?;
        if output.is_terminal() {
            return Err(io::Error::other(
                "standard output is a terminal; redirect it, or name a file with -o",
            ));
        }
        input.ensure_intact()?;
        return copy(bytes, &output, Some(input));
    }
    match fs::metadata(path) {
        Ok(old) if old.is_file() => {
            let draft = Draft::replacing(path, &old, bytes, input)?;
            // As with `kdbind patch - -o FILE < FILE`.
            if Inode::of(&old) == Inode::of(&input.metadata) {
                draft.sync()?;
                return draft.replace();
            }
            draft.replace_rebuildable()
        }
        Ok(_) => copy(bytes, &OpenOptions::new().write(true).open(path)?, Some(input)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let mode = if input.metadata.is_file() { input.metadata.mode() & 0o777 } else { 0o666 };
            Draft::new(follow_links(path)?, mode, bytes, Some(input))?.replace()
        }
        Err(error) => Err(error),
    }
}

/// `source` is the file that `bytes` borrow from.
fn copy(bytes: &Pieces, file: &File, source: Option<&Contents>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, file);
    for chunk in bytes.slices().flat_map(|slice| slice.chunks(16 << 20)) {
        out.write_all(chunk)?;
        if let Some(source) = source {
            source.passed(chunk.len());
        }
    }
    if let Some(source) = source {
        source.ensure_intact()?;
    }
    out.flush()
}

/// Finds the directory entry that a path leads to, which need not exist.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        match fs::read_link(&path) {
            Ok(target) => path = directory_of(&path).join(target),
            Err(_) => return Ok(path),
        }
    }
    Err(rustix::io::Errno::LOOP.into())
}

fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A complete file that is not yet in its place. Dropping it leaves no trace.
pub(crate) struct Draft {
    file: File,
    /// This is the file's temporary name. It is `None` while the file has no name.
    hidden: Option<TempPath>,
    target: PathBuf,
}

/// A draft that has been closed, and has a temporary name beside its target.
struct ClosedDraft {
    hidden: TempPath,
    target: PathBuf,
}

impl Draft {
    /// `mode` is subject to the umask. A symbolic link at `target` is not followed.
    pub fn new(
        target: PathBuf,
        mode: u32,
        bytes: &Pieces,
        source: Option<&Contents>,
    ) -> io::Result<Self> {
        let directory = directory_of(&target);
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        // Such a file gets its name through /proc.
        let nameless =
            rustix::fs::open(directory, flags, Mode::from_raw_mode(mode)).ok().map(File::from);
        let draft = match nameless.filter(|file| name_in_proc(file).is_symlink()) {
            Some(file) => Self { file, hidden: None, target },
            None => {
                let named = hidden_name()
                    .permissions(Permissions::from_mode(mode))
                    .tempfile_in(directory)?;
                let (file, path) = named.into_parts();
                Self { file, hidden: Some(path), target }
            }
        };
        copy(bytes, &draft.file, source)?;
        Ok(draft)
    }

    /// Makes a draft with the owner, extended attributes and mode of the `old` file at `path`.
    pub fn replacing(
        path: &Path,
        old: &Metadata,
        bytes: &Pieces,
        source: &Contents,
    ) -> io::Result<Self> {
        let draft = Self::new(follow_links(path)?, 0o600, bytes, Some(source))?;
        let mut mode = old.mode() & 0o7777;
        let new = draft.file.metadata()?;
        // Only root may give a file away. A set-id bit never passes to another owner.
        if new.uid() != old.uid() && fchown(&draft.file, Some(old.uid()), None).is_err() {
            mode &= !SET_USER_ID;
        }
        if new.gid() != old.gid() && fchown(&draft.file, None, Some(old.gid())).is_err() {
            mode &= !SET_GROUP_ID;
        }
        draft.copy_attributes()?;
        draft.file.set_permissions(Permissions::from_mode(mode))?;
        Ok(draft)
    }

    fn copy_attributes(&self) -> io::Result<()> {
        // The directory may have given the new file an access list that the old one lacks.
        let _ = self.file.remove_xattr("system.posix_acl_access");
        for name in xattr::list(&self.target).into_iter().flatten() {
            if let Ok(Some(value)) = xattr::get(&self.target, &name) {
                match self.file.set_xattr(&name, &value) {
                    // As with the owner, some are root's alone to set.
                    Err(error) if error.kind() != io::ErrorKind::PermissionDenied => {
                        return Err(error);
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn link(&self, name: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, name_in_proc(&self.file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn close(mut self) -> io::Result<ClosedDraft> {
        let hidden = match self.hidden.take() {
            Some(hidden) => hidden,
            None => hidden_name()
                .make_in(directory_of(&self.target), |name| self.link(name))?
                .into_temp_path(),
        };
        Ok(ClosedDraft { hidden, target: self.target })
    }

    /// Takes `name`, in the target's directory, or fails with `AlreadyExists`.
    pub fn create_as(&mut self, name: &Path) -> io::Result<()> {
        match self.hidden.take().map(|hidden| hidden.persist_noclobber(name)) {
            None => self.link(name),
            Some(Ok(())) => Ok(()),
            Some(Err(failed)) => {
                self.hidden = Some(failed.path);
                Err(failed.error)
            }
        }
    }

    pub fn replace(self) -> io::Result<()> {
        if self.hidden.is_none() && self.link(&self.target).is_ok() {
            return Ok(());
        }
        let ClosedDraft { hidden, target } = self.close()?;
        Ok(hidden.persist(target)?)
    }

    /// Waits until the bytes are on the disk, as they must be before they replace a user's only copy.
    /// After a crash, its name could otherwise lead to an empty file.
    pub fn sync(&self) -> io::Result<()> {
        match self.file.sync_all() {
            // The file system has no way to do that.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
            result => result,
        }
    }

    /// Replaces a file that a build can make again. ext4 takes a rename over a file as a cue to write
    /// the new one to the disk at once, which would take longer than the whole patch. An exchange is
    /// just as atomic, and does not cause that write.
    pub fn replace_rebuildable(self) -> io::Result<()> {
        let ClosedDraft { hidden, target } = self.close()?;
        if rustix::fs::renameat_with(CWD, &*hidden, CWD, &target, RenameFlags::EXCHANGE).is_err() {
            hidden.persist(target)?;
        }
        Ok(())
    }
}

fn hidden_name() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(DRAFT_PREFIX);
    builder
}

fn name_in_proc(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}
