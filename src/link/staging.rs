//! Keeps an unbound file away from the output's name.
//!
//! A build that gets SIGKILL just after lld has finished would take that file to be up to date when
//! it is resumed. So lld writes into a hidden folder beside the output, and the file moves to its
//! name only when it is bound. It has the same base name there, because lld names other files after
//! it, as for `--save-temps`.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::lld_arguments::{self, Destination};
use super::response_file::path;
use crate::diagnostic::{Error, Result};
use crate::files::discovery::DRAFT_PREFIX;
use crate::files::identity::Inode;
use crate::files::output::is_standard_output;

/// So many links may write one output at the same time, each in a folder of its own.
const MOST_FOLDERS: usize = 64;

/// The folder is removed when this is dropped.
pub(super) struct Staging {
    /// The linker's arguments, with `file` as the output.
    pub arguments: Vec<OsString>,
    pub file: PathBuf,
    folder: Folder,
    output: PathBuf,
    listings: Vec<PathBuf>,
}

impl Staging {
    /// Returns `None` if the linker has to write the output itself:
    ///
    /// - in a host link, or where the arguments do not tell what is linked or where it goes;
    /// - into a pipe or a device;
    /// - if the folder's name would get into the output, or into a listing that is a stream;
    /// - where no folder can be made, which the linker will then report.
    pub fn new(destination: &Destination, arguments: &[OsString]) -> Option<Self> {
        let output = destination.output.as_deref()?;
        // With unknown inputs and no named output, a script that kdbind cannot read may name one.
        let may_be_code_object = destination.is_code_object().unwrap_or(destination.is_named);
        if !may_be_code_object || is_stream(output) {
            return None;
        }
        if destination.holds_its_own_path() || destination.listings.iter().any(|it| is_stream(it)) {
            return None;
        }
        let spelled = output.as_os_str().as_bytes();
        let (parent, name) =
            spelled.split_at(memchr::memrchr(b'/', spelled).map_or(0, |at| at + 1));
        let folder = Folder::claim(parent, name)?;
        let file = folder.path.join(path(name));
        Some(Self {
            arguments: lld_arguments::with_output(arguments, destination, &file)?,
            file,
            folder,
            output: output.to_owned(),
            listings: destination.listings.clone(),
        })
    }

    /// Moves whatever is in the folder to where a plain link would have put it, the output last.
    pub fn publish(self) -> Result<()> {
        for listing in &self.listings {
            remove_from_file(listing, &self.folder.component())
                .map_err(|error| Error::io(listing, "put the output's name into it", &error))?;
        }
        let mut names =
            self.folder.names().map_err(|error| Error::io(&self.output, "write it", &error))?;
        names.sort_by_key(|name| Some(name.as_os_str()) == self.file.file_name());
        for name in names {
            let target = self.folder.path.with_file_name(&name);
            // ext4 takes a rename over a file as a cue to write the new one to the disk at once.
            let _ = fs::remove_file(&target);
            fs::rename(self.folder.path.join(&name), &target)
                .map_err(|error| Error::io(&target, "write it", &error))?;
        }
        Ok(())
    }
}

/// Whether what is written there cannot be read back and changed.
fn is_stream(file: &Path) -> bool {
    is_standard_output(file) || (file.exists() && !file.is_file())
}

/// Takes each occurrence of `text` out of a regular file, if there is such a file.
fn remove_from_file(file: &Path, text: &[u8]) -> io::Result<()> {
    if !file.is_file() {
        return Ok(());
    }
    let old = fs::read(file)?;
    let mut new = Vec::with_capacity(old.len());
    let mut done = 0;
    for start in memmem::find_iter(&old, text) {
        new.extend_from_slice(&old[done..start]);
        done = start + text.len();
    }
    new.extend_from_slice(&old[done..]);
    if done == 0 { Ok(()) } else { fs::write(file, new) }
}

/// An empty folder that no other link uses.
struct Folder {
    path: PathBuf,
    /// It is locked for as long as this is open.
    _lock: File,
}

impl Folder {
    /// The folder's name follows from the output's, so a link that is resumed finds and clears what
    /// a killed one has left. `parent` is empty, or ends with a slash.
    fn claim(parent: &[u8], output_name: &[u8]) -> Option<Self> {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(output_name);
        for number in 0..MOST_FOLDERS {
            let name = format!("{DRAFT_PREFIX}link-{hash:016x}-{number}");
            let folder = path(&[parent, name.as_bytes()].concat()).to_owned();
            let is_ours = match fs::create_dir(&folder) {
                Ok(()) => true,
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    is_own_folder(&folder)
                }
                Err(_) => return None,
            };
            if is_ours && let Some(claimed) = Self::lock_and_clear(folder) {
                return Some(claimed);
            }
        }
        None
    }

    fn lock_and_clear(path: PathBuf) -> Option<Self> {
        let lock = File::open(&path).ok()?;
        // A file system without locks gives another error.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return None;
        }
        // The link that held the lock until now may have removed the folder.
        if Inode::at(&path) != Some(Inode::of(&lock.metadata().ok()?)) {
            return None;
        }
        let folder = Self { path, _lock: lock };
        for name in folder.names().ok()? {
            fs::remove_file(folder.path.join(name)).ok()?;
        }
        Some(folder)
    }

    fn names(&self) -> io::Result<Vec<OsString>> {
        fs::read_dir(&self.path)?.map(|entry| Ok(entry?.file_name())).collect()
    }

    /// What the folder adds to the output's path.
    fn component(&self) -> Vec<u8> {
        [self.path.file_name().map_or(&[][..], OsStr::as_bytes), b"/"].concat()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}

/// In a folder such as `/tmp`, another user may have taken the name.
fn is_own_folder(path: &Path) -> bool {
    let user = rustix::process::geteuid().as_raw();
    fs::symlink_metadata(path).is_ok_and(|folder| folder.is_dir() && folder.uid() == user)
}
