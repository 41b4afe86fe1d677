//! From what a user asks to the machine and the list of its files.

use std::path::{Path, PathBuf};

use super::machine::{FoundRocm, Machine};
use super::packages::file_name;
use super::places::{Places, Unreached};
use super::rocm::{self, Installed};
use super::{topology, variables};
use crate::abi::{Release, Target};
use crate::diagnostic::{Error, Result};
use crate::files::discovery::Discovery;
use crate::text::pattern::PathPatterns;

pub(crate) struct Question<'q> {
    /// Without any, the active Python's packages and ROCm are read.
    pub paths: &'q [PathBuf],
    /// Without any, the GPUs are those of the topology.
    pub gpus: &'q [String],
    pub topology: Option<&'q Path>,
    pub rocm: Option<Release>,
}

pub(super) struct Survey {
    pub machine: Machine,
    pub discovery: Discovery<'static>,
    pub unreached: Vec<Unreached>,
}

impl Question<'_> {
    pub(super) fn survey(&self) -> Result<Survey> {
        let named = Target::typed_list(self.gpus).map_err(Error::invalid_option)?;
        let folder = self.topology.unwrap_or(Path::new(topology::DEFAULT_FOLDER));
        let is_this_machine = named.is_empty();
        let all =
            if is_this_machine { topology::gpus(folder)? } else { topology::named_gpus(&named)? };

        let (mut places, found) = match self.paths {
            [] => default_places(is_this_machine)?,
            paths => named_places(paths, is_this_machine),
        };
        let rocm = self.rocm.map(|release| FoundRocm { release, source: None }).or(found);
        let gpus = match is_this_machine {
            true => variables::apply(all, rocm.as_ref().map(|it| it.release))?,
            false => variables::apply_to_named(all),
        };
        let paths = Vec::from_iter(places.searched.iter().map(|place| place.path.clone()));
        let mut discovery = Discovery::find(&paths, PathPatterns::NONE);
        places.follow_links(&mut discovery);

        let topology = is_this_machine.then(|| folder.to_owned());
        let machine =
            Machine { gpus, topology, searched: places.searched, sites: places.sites, rocm };
        Ok(Survey { machine, discovery, unreached: places.unreached })
    }

    /// A wheel with its own HIP has that release in its name. Checking for it first saves a second run.
    pub(super) fn release_of_wheels(&self) -> Option<Release> {
        rocm::of_label(&file_name(self.paths.first()?))
    }
}

/// An environment that has its own ROCm does not use the machine's.
fn default_places(is_this_machine: bool) -> Result<(Places, Option<FoundRocm>)> {
    let mut places = Places::of_active_python();
    let mut found = rocm::in_places(&places);
    if found.is_none()
        && let Some(installed) = Installed::find(is_this_machine)
    {
        found = rocm::in_folder(&installed.folder);
        installed.add_to(&mut places);
    }
    if places.searched.is_empty() {
        return Err(Error::invalid_option(
            "neither a Python's packages nor ROCm were found. Activate the environment, run \
             `python -m kdbind doctor`, or name a folder: kdbind doctor PATH.",
        ));
    }
    Ok((places, found))
}

/// What is named runs with this machine's ROCm. A wheel would be installed into its active environment.
fn named_places(paths: &[PathBuf], is_this_machine: bool) -> (Places, Option<FoundRocm>) {
    let mut places = Places::of_paths(paths);
    let mut found = rocm::in_places(&places);
    if is_this_machine && paths.iter().any(|path| file_name(path).ends_with(".whl")) {
        let active = Places::of_active_python();
        found = found.or_else(|| rocm::in_places(&active));
        places.sites.extend(active.sites);
    }
    if is_this_machine {
        found = found.or_else(|| rocm::in_folder(&Installed::find(true)?.folder));
    }
    (places, found)
}
