//! What a folder needs besides its slimmed files: a copy to write into, and its `RECORD` files mended.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::links::HardLinks;
use crate::container::record::{self, Recorded};
use crate::diagnostic::{Error, Result};
use crate::files::contents::Contents;
use crate::files::discovery::DRAFT_PREFIX;
use crate::files::folder::absolute;
use crate::files::output::Draft;
use crate::files::spool::STEP;
use crate::resources::context::{Observer, Watcher};

/// The folder of `-o`, under a hidden name until it is whole. Dropping it leaves no trace.
pub(super) struct NewFolder<'n> {
    source: &'n Path,
    target: &'n Path,
    draft: TempDir,
    slimmed: HardLinks,
    copied: HardLinks,
}

impl<'n> NewFolder<'n> {
    pub fn new(source: &'n Path, target: &'n Path) -> Result<Self> {
        let is_free = target.symlink_metadata().is_err()
            || fs::read_dir(target).is_ok_and(|mut it| it.next().is_none());
        if !is_free || target.is_symlink() {
            return Err(Error::unusable(
                target,
                "it exists. For a folder, -o must name a new or an empty one.",
            ));
        }
        let parent = absolute(target).parent().map(Path::canonicalize).transpose();
        let parent =
            parent.map_err(|error| Error::io(target, "write it", &error))?.unwrap_or_default();
        if source.canonicalize().is_ok_and(|source| parent.starts_with(source)) {
            return Err(Error::unusable(
                target,
                "it lies inside the folder that is to be slimmed. Name one outside.",
            ));
        }
        let draft = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempdir_in(parent);
        Ok(Self {
            source,
            target,
            slimmed: HardLinks::default(),
            copied: HardLinks::default(),
            draft: draft.map_err(|error| Error::io(target, "write it", &error))?,
        })
    }

    pub fn path(&self) -> &Path {
        self.draft.path()
    }

    /// Where a file of the source goes.
    pub fn place_of(&self, file: &Path) -> PathBuf {
        self.path().join(file.strip_prefix(self.source).unwrap_or(Path::new("")))
    }

    pub fn write(&self, file: &Path, contents: &Contents) -> io::Result<()> {
        let place = self.place_of(file);
        fs::create_dir_all(place.parent().unwrap_or(self.path()))?;
        self.slimmed.link_or_write(&file.metadata()?, &place, || {
            Draft::new(place.clone(), 0o600, &contents.bytes().into(), Some(contents))?
                .replace()?;
            fs::set_permissions(&place, contents.metadata.permissions())
        })
    }

    /// Copies all files but those that are `done`, with their modes and dates.
    pub fn copy_others(&self, done: &HashSet<&Path>, observer: &dyn Observer) -> Result<()> {
        for entry in WalkDir::new(self.source) {
            let entry = entry.map_err(|error| Error::io(self.source, "read it", &error.into()))?;
            if !done.contains(entry.path()) {
                self.copy(&entry).map_err(|error| Error::io(entry.path(), "copy it", &error))?;
                observer.is_busy();
            }
        }
        Ok(())
    }

    fn copy(&self, entry: &walkdir::DirEntry) -> io::Result<()> {
        let place = self.place_of(entry.path());
        if entry.depth() == 0 || entry.file_type().is_dir() {
            fs::create_dir_all(place)
        } else if entry.file_type().is_symlink() {
            symlink(fs::read_link(entry.path())?, place)
        } else if entry.file_type().is_file() {
            let metadata = entry.metadata()?;
            self.copied.link_or_write(&metadata, &place, || {
                fs::copy(entry.path(), &place)?;
                File::open(&place)?.set_modified(metadata.modified()?)
            })
        } else {
            Err(io::Error::other("it is a pipe, a socket or a device"))
        }
    }

    /// Gives the folders their modes, which may forbid writing, and then takes the target's name.
    pub fn finish(self) -> Result<()> {
        let rename = || {
            for entry in WalkDir::new(self.source).contents_first(true) {
                let entry = entry?;
                if entry.depth() == 0 || entry.file_type().is_dir() {
                    fs::set_permissions(
                        self.place_of(entry.path()),
                        entry.path().metadata()?.permissions(),
                    )?;
                }
            }
            fs::rename(self.path(), self.target)
        };
        rename().map_err(|error| Error::io(self.target, "write it", &error))
    }
}

/// Mends each `RECORD` below `root` that lists one of the files that have been replaced or removed.
pub(super) fn update_records(root: &Path, changed: &[PathBuf]) -> Result<()> {
    let changed = HashSet::<PathBuf>::from_iter(changed.iter().map(|file| absolute(file)));
    let root = absolute(root);
    let folders = changed
        .iter()
        .flat_map(|file| file.ancestors().skip(1).take_while(|it| it.starts_with(&root)));
    for site in HashSet::<&Path>::from_iter(folders) {
        for info in fs::read_dir(site).into_iter().flatten().flatten() {
            let path = info.path().join("RECORD");
            let is_own_file =
                !info.path().is_symlink() && path.symlink_metadata().is_ok_and(|it| it.is_file());
            if is_own_file && info.path().extension() == Some("dist-info".as_ref()) {
                update_record(&path, site, &changed)?;
            }
        }
    }
    Ok(())
}

fn update_record(path: &Path, site: &Path, changed: &HashSet<PathBuf>) -> Result<()> {
    let old = Contents::open(path, &())?;
    let mut changes = HashMap::new();
    for line in String::from_utf8_lossy(old.bytes()).lines() {
        let name = crate::text::python::path_in_record(line);
        let file = absolute(&site.join(&name));
        if changed.contains(&file) {
            changes.insert(name, recorded(&file)?);
        }
    }
    if changes.is_empty() {
        return Ok(());
    }
    let new = record::updated(old.bytes(), |name| changes.get(name).copied());
    let draft = Draft::replacing(path, &old.metadata, &new.into(), &old);
    draft
        .and_then(|draft| draft.sync().and_then(|()| draft.replace()))
        .map_err(|error| Error::io(path, "replace it", &error))
}

fn recorded(file: &Path) -> Result<Recorded> {
    if !file.exists() {
        return Ok(Recorded::Removed);
    }
    let contents = Contents::open(file, &())?;
    let mut sha256 = Sha256::new();
    for step in contents.bytes().chunks(STEP) {
        sha256.update(step);
        contents.passed(step.len());
    }
    Ok(Recorded::Replaced { sha256: sha256.finalize().into(), size: contents.bytes().len() as u64 })
}
