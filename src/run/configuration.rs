//! Chooses the configuration of a command, and reads it.

use std::path::{Path, PathBuf};

use crate::diagnostic::{Error, Result};
use crate::files::configuration::{ensure_not_misnamed, folders_to_search, is_present};
use crate::files::contents::read_text;
use crate::policy::Settings;
use crate::policy::configuration::{self, DEFAULT_NAME, PYPROJECT};

#[derive(Default)]
pub(crate) struct Choice {
    pub file: Option<PathBuf>,
    /// It names a configuration that the user may have expected to count.
    pub warning: Option<Error>,
}

/// Takes the file that `--config` names, or else the nearest one of the project.
pub(crate) fn choose(named: Option<PathBuf>) -> Result<Choice> {
    if named.is_some() {
        return Ok(Choice { file: named, warning: None });
    }
    for folder in folders_to_search() {
        if folder.is_of_project {
            if let Some(file) = configuration_in(&folder.path)? {
                return Ok(Choice { file: Some(file), warning: None });
            }
        } else if let Some(file) = possible_configuration_in(&folder.path) {
            let text = "it is not used, since it lies above the current directory and not in the \
                        same repository. To use it, name it with --config.";
            return Ok(Choice { file: None, warning: Some(Error::unusable(&file, text)) });
        }
    }
    Ok(Choice::default())
}

/// Fills in what `settings` leave open from a configuration.
pub(crate) fn apply(settings: &mut Settings, file: &Path) -> Result<()> {
    configuration::apply(settings, file, &read_text(file)?)
}

/// The gates that a configuration names.
pub(crate) fn gates(file: &Path) -> Result<Vec<String>> {
    configuration::gates(file, &read_text(file)?)
}

fn configuration_in(folder: &Path) -> Result<Option<PathBuf>> {
    let own = folder.join(DEFAULT_NAME);
    let project = folder.join(PYPROJECT);
    let has_table =
        is_present(&project) && configuration::has_settings(&project, &read_text(&project)?)?;
    match (is_present(&own), has_table) {
        (true, true) => Err(Error::unusable(
            &own,
            format!(
                "the {PYPROJECT} beside it has [tool.kdbind] too. Keep all settings in one of the \
                 two, or choose one with --config."
            ),
        )),
        (true, false) => Ok(Some(own)),
        (false, true) => Ok(Some(project)),
        (false, false) => ensure_not_misnamed(folder, DEFAULT_NAME).map(|()| None),
    }
}

/// Does the same for a folder outside the project, where nothing that is wrong may stop the run.
fn possible_configuration_in(folder: &Path) -> Option<PathBuf> {
    let own = folder.join(DEFAULT_NAME);
    let project = folder.join(PYPROJECT);
    if own.is_file() {
        return Some(own);
    }
    let text = read_text(Some(&project).filter(|it| it.is_file())?).ok()?;
    configuration::has_settings(&project, &text).ok()?.then_some(project)
}
