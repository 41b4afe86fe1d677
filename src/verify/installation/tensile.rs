//! Follows each Tensile index to its parts, and each solution of a part to its kernel.
//!
//! A name from an index is only looked up among the files of the index's own folder, so it cannot lead
//! anywhere else.

use std::collections::BTreeMap;

use hashbrown::HashSet;

use super::tensile_folders::GpuFolders;
use crate::abi::Target;
use crate::container::{IndexedKernel, TensileIndex};
use crate::diagnostic::{Fault, Rule, Subject, fault};
use crate::text::name::Quoted;
use crate::text::wording::counted;
use crate::tree::gpu_names::{gpu_in, target_in};
use crate::tree::sets::MOST_PARTNERS;
use crate::tree::{
    FolderFiles, Installation, InstalledMember, Location, ObjectKernels, PlacedFault, TreePath,
};
use crate::verify::checks::Checks;

/// Tensile tries a code object's file under each of these spellings.
const XNACK_SPELLINGS: [&str; 3] = ["", "-xnack-", "-xnack+"];
/// Tensile loads this file for each GPU, although no index names it.
const HELPER_KERNELS: &str = "Kernels.so-000-";

pub(super) fn check(installation: &Installation, checks: &Checks) -> Vec<PlacedFault> {
    let folders = installation.folders_with(|contents| contents.tensile_index().is_some());
    if folders.is_empty() || !checks.wants(Rule::IndexDangling) {
        return Vec::new();
    }
    let has_helper_kernels =
        installation.members().any(|member| member.path.file_name().starts_with(HELPER_KERNELS));
    let gpu_folders = GpuFolders::of(installation);
    let mut faults = Vec::new();
    for packages in folders.values() {
        for (package, files) in packages {
            let mut folder = FolderCheck {
                files,
                has_helper_kernels,
                partners: Vec::new(),
                seen: HashSet::new(),
                reported: HashSet::new(),
                faults: Vec::new(),
            };
            for (&name, file) in files {
                let Some(index) = file.contents.tensile_index() else { continue };
                // Tensile prefers the compressed form.
                if index.placeholders.is_empty() || files.contains_key(&*format!("{name}.zlib")) {
                    continue;
                }
                // A package that has the same index is another build, and is not installed with this one.
                let others = packages
                    .iter()
                    .take(MOST_PARTNERS)
                    .filter(|(other, _)| !package.is_empty() && !other.is_empty());
                folder.partners = others
                    .map(|(_, files)| files)
                    .filter(|files| !files.contains_key(name))
                    .collect();
                let devices = devices_for(file.path, &checks.expected, &gpu_folders);
                folder.follow(name, &file.location(), index, devices);
            }
            faults.append(&mut folder.faults);
        }
    }
    faults
}

/// A GPU that must run the code of an index.
#[derive(Clone, Copy)]
struct Device {
    named: Target,
    /// The same with the settings that it runs with.
    mode: Target,
}

/// The GPUs for which an index is followed, where `None` stands for any. With expected GPUs, those are
/// only the ones on which a library would open it.
fn devices_for(index: TreePath, expected: &[Target], folders: &GpuFolders) -> Vec<Option<Device>> {
    let own = target_in(index.file_name());
    let Some(own) = own.filter(|_| !expected.is_empty()) else {
        return vec![own.map(|own| Device { named: own, mode: own })];
    };
    let opening = expected.iter().filter(|&&it| own.serves(it) && folders.is_in_reach(index, it));
    opening.map(|&named| Some(Device { named, mode: named.by_default() })).collect()
}

/// The check of one folder of one package.
struct FolderCheck<'f, 'r> {
    files: &'f FolderFiles<'r>,
    /// The same folder in the packages that are installed with the index that is being followed.
    partners: Vec<&'f FolderFiles<'r>>,
    /// The installation has helper kernels for some GPU.
    has_helper_kernels: bool,
    /// The parts that have been followed, each with the target for which that was done.
    seen: HashSet<String>,
    /// The files that have a fault already.
    reported: HashSet<String>,
    faults: Vec<PlacedFault>,
}

/// The kernels of one part that belong into one file.
struct Need<'n> {
    part: &'n Location,
    stem: String,
    suffix: &'static str,
    kernels: Vec<&'n IndexedKernel>,
}

impl<'f, 'r> FolderCheck<'f, 'r> {
    fn find(&self, name: &str) -> Option<&'f InstalledMember<'r>> {
        self.files.get(name).or_else(|| self.partners.iter().find_map(|files| files.get(name)))
    }

    fn report(&mut self, file_name: &str, location: &Location, fault: Fault) {
        if self.reported.insert(file_name.to_owned()) {
            let gpu = gpu_in(file_name).map(|gpu| gpu.mach);
            let subject = Subject::IndexedFile { name: file_name.into(), gpu };
            self.faults.push(location.with(fault.about(subject)));
        }
    }

    fn follow(
        &mut self,
        name: &str,
        location: &Location,
        index: &TensileIndex,
        devices: Vec<Option<Device>>,
    ) {
        let gpu = target_in(name).and_then(Target::gpu).map(|gpu| gpu.name);
        for device in devices {
            for stem in &index.placeholders {
                self.follow_part(location, stem, gpu, device);
            }
            if let Some(gpu) = gpu {
                self.check_helper_kernels(location, gpu);
            }
        }
    }

    /// `gpu` is the name that the index goes by, and `device` is the GPU that must run the code.
    fn follow_part(
        &mut self,
        index: &Location,
        stem: &str,
        gpu: Option<&str>,
        device: Option<Device>,
    ) {
        let shown_device = device.map(|device| device.named.to_string()).unwrap_or_default();
        if !self.seen.insert(format!("{stem} {shown_device}")) {
            return;
        }
        let name = format!("{stem}.dat");
        let part = self.find(&format!("{name}.zlib")).or_else(|| self.find(&name));
        if part.is_some_and(|part| part.contents.is_unknown()) {
            return;
        }
        let kernels = match part.and_then(|part| part.contents.tensile_index()) {
            Some(part) => &part.kernels,
            None => {
                let state = if part.is_some() { "is no Tensile index" } else { "is not there" };
                let cost = self.cost_of_part(stem, gpu);
                let fault = fault!(
                    IndexDangling,
                    "the index names {}, which {state}, so {cost} lost",
                    Quoted(name.as_bytes())
                );
                return self.report(&name, index, fault);
            }
        };
        let part = &part.map_or_else(|| index.clone(), InstalledMember::location);
        let (from_source, from_assembly): (Vec<_>, Vec<_>) =
            kernels.iter().partition(|it| it.is_source);
        self.check_code(
            &Need { part, stem: stem.to_owned(), suffix: ".co", kernels: from_assembly },
            device,
        );
        if let Some(stem) = stem_of_source_kernels(stem, gpu) {
            self.check_code(&Need { part, stem, suffix: ".hsaco", kernels: from_source }, device);
        }
    }

    /// Only a part says how many solutions it has, but each kernel beside it has at least one.
    fn cost_of_part(&self, stem: &str, gpu: Option<&str>) -> String {
        let mut kernels = 0;
        for (stem, suffix) in
            [(Some(stem.to_owned()), ".co"), (stem_of_source_kernels(stem, gpu), ".hsaco")]
        {
            let files = stem.map(|stem| self.spellings(&stem, suffix)).unwrap_or_default();
            kernels += files
                .values()
                .flat_map(|file| file.contents.kernels())
                .map(|it| it.kernels.len())
                .max()
                .unwrap_or(0);
        }
        match kernels {
            0 => "all its solutions are".to_owned(),
            1 => "at least 1 solution is".to_owned(),
            _ => format!("at least {kernels} solutions are"),
        }
    }

    /// The files that are there under any spelling of a name.
    fn spellings(&self, stem: &str, suffix: &str) -> BTreeMap<String, &'f InstalledMember<'r>> {
        let mut found = BTreeMap::new();
        for xnack in XNACK_SPELLINGS {
            let name = format!("{stem}{xnack}{suffix}");
            if let Some(file) = self.find(&name) {
                found.insert(name, file);
            }
        }
        found
    }

    fn check_code(&mut self, need: &Need, device: Option<Device>) {
        let files = self.spellings(&need.stem, need.suffix);
        if need.kernels.is_empty() || files.values().any(|file| file.contents.is_unknown()) {
            return;
        }
        let mut has_code = false;
        for (name, file) in &files {
            for object in file
                .contents
                .kernels()
                .iter()
                .filter(|it| device.is_none_or(|device| it.target.runs_on(device.mode)))
            {
                has_code = true;
                self.check_kernels(need, name, object);
            }
        }
        if !has_code {
            let name = format!("{}{}", need.stem, need.suffix);
            let state = match device {
                _ if files.is_empty() => "is not there".to_owned(),
                Some(device) => format!("has no code that runs on {}", device.named),
                None => "has no code".to_owned(),
            };
            let solutions = solutions_of(&need.kernels);
            let fault = fault!(
                IndexDangling,
                "the index needs {} for {solutions}, and that {state}",
                Quoted(name.as_bytes())
            );
            self.report(&name, need.part, fault);
        }
    }

    fn check_kernels(&mut self, need: &Need, file_name: &str, object: &ObjectKernels) {
        if self.reported.contains(file_name) {
            return;
        }
        let missing =
            Vec::from_iter(need.kernels.iter().copied().filter(|it| !object.kernels.has(it.hash)));
        let Some(first) = missing.first() else { return };
        let others = if missing.len() == 1 {
            String::new()
        } else {
            format!(" and {} more", missing.len() - 1)
        };
        let fault = fault!(
            IndexDangling,
            "the index needs kernel '{}'{others} for {}, which {} lacks",
            first.shown,
            solutions_of(&missing),
            Quoted(file_name.as_bytes())
        );
        self.report(file_name, need.part, fault);
    }

    /// Not every solution needs those kernels, nor does every build have them. So this is a warning, and
    /// only where the installation has them for another GPU.
    fn check_helper_kernels(&mut self, index: &Location, gpu: &str) {
        let stem = format!("{HELPER_KERNELS}{gpu}");
        let may_have_code = |file: &&InstalledMember| {
            file.contents.is_unknown() || !file.contents.kernels().is_empty()
        };
        if self.has_helper_kernels && !self.spellings(&stem, ".hsaco").values().any(may_have_code) {
            let name = format!("{stem}.hsaco");
            let fault = fault!(
                IndexDangling,
                "Tensile loads its helper kernels from '{name}' with this index, and that is not there or has no code"
            );
            self.report(&name, index, fault.unproven());
        }
    }
}

/// A fallback part serves every GPU, and has a file for each. It is `None` if the GPU is unknown.
fn stem_of_source_kernels(stem: &str, gpu: Option<&str>) -> Option<String> {
    if !stem.contains("fallback") {
        return Some(stem.to_owned());
    }
    let ending = format!("_{}", gpu?);
    Some(format!("{}{ending}", stem.strip_suffix(&ending).unwrap_or(stem)))
}

fn solutions_of(kernels: &[&IndexedKernel]) -> String {
    counted(kernels.iter().map(|kernel| kernel.solutions).sum(), "solution")
}
