//! Reads the input as `verify` does, and decides what is to become of each file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};

use super::check::Counts;
use super::goal::Goal;
use super::paths::{is_in_any, path_of, tensile_folders};
use crate::abi::{Release, Target, libraries};
use crate::container::Input;
use crate::diagnostic::{Error, ErrorKind, Result, Rule, Unread};
use crate::files::discovery::Discovery;
use crate::policy::{self, Settings};
use crate::resources::context::Observer;
use crate::run::scan::{Scan, Sharing};
use crate::run::verify::Verifier;
use crate::text::name::printable_path;
use crate::text::pattern::PathPatterns;
use crate::text::slash_path::last_name;
use crate::tree::{
    FileId, FileState, Location, Member, MemberId, PlacedFault, RunFacts, Tree, gpu_names,
};
use crate::verify::{self, Demands, OpeningChecks};

/// What is to become of a file or a member that has anything for a GPU.
pub(super) struct Plan {
    pub fate: Fate,
    pub targets: BTreeSet<Target>,
    /// Some GPU that is kept has code in it.
    pub serves_a_gpu: bool,
    /// The newest release that its needs allow, if they rule out the newest of all.
    pub newest_release: Option<Release>,
}

impl Plan {
    fn of_foreign_package() -> Self {
        let fate = Fate::Leave("kdbind does not read its format");
        Self { fate, targets: BTreeSet::new(), serves_a_gpu: true, newest_release: None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Repack,
    /// It serves only other GPUs, and nothing else needs it.
    Remove,
    /// There is nothing to gain in it.
    Keep,
    /// It has the reason.
    Leave(&'static str),
}

/// The plans for one file on the disk.
#[derive(Default)]
pub(super) struct FilePlans {
    pub own: Option<Plan>,
    /// They are by the paths in the package.
    pub members: HashMap<String, Plan>,
    /// Nothing is written of a file that is damaged.
    pub failure: Option<Error>,
}

pub(super) struct Surveyor<'s> {
    pub goal: &'s Goal,
    pub verifier: Verifier,
}

impl<'s> Surveyor<'s> {
    pub fn new(goal: &'s Goal, max_inflated: Option<u64>) -> Result<Self> {
        // The code of each GPU is compared byte by byte, so its instructions need not be read.
        let allow = verify::INSTRUCTION_RULES.map(|rule| rule.name().to_owned()).into();
        let mut verifier = Verifier::new(Settings {
            allow,
            rocm: goal.rocm,
            max_inflated,
            ..Settings::default()
        })?;
        verifier.checks.expected = goal.expected();
        verifier.checks.skips_other_gpus = goal.drops_code();
        verifier.checks.opening = OpeningChecks::Release;
        Ok(Self { goal, verifier })
    }

    /// It reads as if the `removed` files were gone.
    pub fn read(
        &self,
        paths: &[PathBuf],
        removed: &HashSet<&Path>,
        observer: &dyn Observer,
    ) -> RunFacts<Demands> {
        let Verifier { checks, context, .. } = &self.verifier;
        let scan = Scan { context, observer, sharing: Sharing::None };
        let mut discovery = Discovery::find(paths, PathPatterns::NONE);
        discovery.forget(removed);
        let mut facts = scan.run(discovery, |task| {
            task.read(|input| verify::file(input, None, checks, task.context))
        });
        facts.faults.extend(verify::across_files(&facts.tree, checks));
        facts
    }

    /// What `verify` finds in one file alone. A bundle's hash has been checked, or has just been made.
    pub fn findings(&self, name: &str, input: Input) -> Result<Counts> {
        let mut checks = self.verifier.checks.clone();
        checks.is_wanted[Rule::BundleHash as usize] = false;
        let mut facts =
            RunFacts::of_bytes(name, verify::file(input, None, &checks, &self.verifier.context)?);
        facts.faults.extend(verify::across_files(&facts.tree, &checks));
        Ok(Counts::of(&facts, &self.goal.modes))
    }

    /// It fails if the input has no code at all, or none for a GPU that is named.
    pub fn plans(&self, facts: &RunFacts<Demands>) -> Result<HashMap<FileId, FilePlans>> {
        let tree = &facts.tree;
        let mut plans = failures(facts);
        let tensile_folders = tensile_folders(tree);
        let foreign = foreign_packages(facts);
        for (id, member) in tree.members() {
            let unread = || foreign.contains(&id).then(Plan::of_foreign_package);
            let Some(plan) = self.plan(tree, member, &tensile_folders).or_else(unread) else {
                continue;
            };
            let of_file = plans.entry(member.file).or_default();
            let mut names = member.place.files();
            match (names.next(), names.next()) {
                (None, _) => of_file.own = Some(plan),
                (Some(name), None) => _ = of_file.members.insert(name.to_owned(), plan),
                (Some(name), Some(_)) => add_nested(&mut of_file.members, name, plan),
            }
        }
        let is_all_read = plans.values().all(|it| it.failure.is_none()) && facts.errors.is_empty();
        if is_all_read {
            self.ensure_code(tree)?;
        } else if let Err(error) = self.ensure_code(tree) {
            // The code may be in what could not be read, which is then the thing to tell.
            let failure = plans
                .into_iter()
                .filter_map(|(id, it)| Some((id.0, it.failure?)))
                .min_by_key(|it| it.0);
            return Err(facts.errors.first().cloned().or(failure.map(|it| it.1)).unwrap_or(error));
        }
        Ok(plans)
    }

    fn ensure_code(&self, tree: &Tree) -> Result<()> {
        let members = Vec::from_iter(
            tree.members().map(|(_, it)| it).filter(|it| it.contents.has_device_code()),
        );
        if members.is_empty() {
            let paths =
                Vec::from_iter(tree.roots.iter().map(|root| printable_path(&root.name.path)));
            let text = format!("nothing in {} has code for an AMD GPU.", paths.join(" or "));
            return Err(Error::new(ErrorKind::NoCodeObject, text));
        }
        for &named in &self.goal.named {
            let modes = Vec::from_iter(named.modes());
            if !members.iter().any(|member| self.has_code_for(tree, member, &modes)) {
                let all =
                    Target::in_order(members.iter().flat_map(|member| targets_of(tree, member)));
                let all = Target::list(all.iter().map(Target::to_string));
                let cause =
                    format!("the input has no code that runs on {named}, but only for {all}");
                return Err(Error::refused(cause, "Correct --target."));
            }
        }
        Ok(())
    }

    /// Of a bundle, only what HIP would pick counts. That may be SPIR-V.
    fn has_code_for(&self, tree: &Tree, member: &Member, modes: &[Target]) -> bool {
        let choices =
            Vec::from_iter(member.contents.offer().into_iter().flat_map(|offer| &offer.choices));
        let mut expected = self.verifier.checks.expected.iter().enumerate();
        let is_covered = expected.any(|(position, mode)| {
            modes.contains(mode) && choices.iter().any(|choice| choice.is_covered[position])
        });
        let runs = |code: Target| modes.iter().any(|&mode| code.runs_on(mode));
        is_covered
            || (choices.iter().all(|choice| !choice.is_bundle)
                && targets_of(tree, member).into_iter().any(runs))
    }

    fn plan(
        &self,
        tree: &Tree,
        member: &Member,
        tensile_folders: &HashSet<String>,
    ) -> Option<Plan> {
        let path = &path_of(tree, member);
        let contents = &member.contents;
        let targets = targets_of(tree, member);
        let serves_a_gpu =
            !self.goal.drops_code() || self.has_code_for(tree, member, &self.goal.modes);
        let has_bundles = contents
            .objects()
            .iter()
            .any(|&object| tree[object].choice != member.place)
            || contents.offer().is_some_and(|it| it.choices.iter().any(|choice| choice.is_bundle));
        let is_tensiles = is_in_any(path, tensile_folders) && self.is_named_for_another_gpu(path);
        let is_store = !contents.archives().is_empty() || path.contains("aotriton.images/");
        let is_data_of_tensile =
            is_tensiles && last_name(path).starts_with("Tensile") && !contents.has_device_code();
        let is_only_code =
            member.linkage().is_none() && !targets.is_empty() && !contents.is_unknown();

        let fate = if is_data_of_tensile
            || (is_only_code && !serves_a_gpu && (is_tensiles || is_store))
        {
            Fate::Remove
        } else if !contents.has_device_code() || !contents.split_libraries().is_empty() {
            return None;
        } else if has_bundles && contents.archives().is_empty() && !is_in_any(path, tensile_folders)
        {
            Fate::Repack
        } else if targets.iter().all(|&it| self.goal.runs(it))
            && (member.linkage().is_none() || !self.goal.compresses)
        {
            Fate::Keep
        } else if member.linkage().is_some() {
            Fate::Leave("its GPU code is not in bundles of HIP")
        } else {
            Fate::Leave("it has code for other GPUs, but nothing shows that only they need it")
        };
        Some(Plan { fate, targets, serves_a_gpu, newest_release: newest_release(member) })
    }

    /// The name is that of the file or of its folder.
    fn is_named_for_another_gpu(&self, path: &str) -> bool {
        let gpu = path.rsplit('/').take(2).find_map(gpu_names::gpu_in);
        gpu.is_some_and(|gpu| self.goal.modes.iter().all(|mode| mode.mach != gpu.mach))
    }
}

/// A package inside a package can only go as a whole, as a zip of AOTriton's does.
fn add_nested(members: &mut HashMap<String, Plan>, name: &str, inner: Plan) {
    let fate = match inner.fate {
        Fate::Remove | Fate::Keep => inner.fate,
        Fate::Repack | Fate::Leave(_) => Fate::Leave("it is a package inside a package"),
    };
    let outer = members.entry_ref(name).or_insert(Plan { fate, targets: BTreeSet::new(), ..inner });
    outer.targets.extend(inner.targets);
    if outer.fate != fate || (fate == Fate::Remove && !name.contains("aotriton.images/")) {
        outer.fate = Fate::Leave("it is a package inside a package");
    }
}

/// The first damage in each file. A package inside a package may be test data, and is only copied.
fn failures(facts: &RunFacts<Demands>) -> HashMap<FileId, FilePlans> {
    let tree = &facts.tree;
    let mut plans: HashMap<FileId, FilePlans> = HashMap::new();
    for (id, file) in tree.files.iter().enumerate() {
        if let FileState::Failed(error) = &file.state {
            plans.entry(FileId(id)).or_default().failure = Some(Error::clone(error));
        }
    }
    for PlacedFault { location, fault } in &facts.faults {
        let (member, place) = match location {
            Location::Object(object) => (&tree[tree[*object].member], &tree[*object].place),
            Location::Part(member, place) => (&tree[*member], place),
            Location::Member(member) => (&tree[*member], &tree[*member].place),
            Location::Folder(_) | Location::Configuration(_) => continue,
        };
        let file = &tree[member.file];
        let is_damage = match fault.unread {
            Some(Unread::DeviceCode) => true,
            Some(Unread::Package) => {
                place.is_whole_file()
                    && (file.name.is_named() || file.log().is_some_and(|it| it.has_code))
            }
            Some(Unread::ForeignPackage | Unread::Index) => false,
            None => {
                matches!(
                    fault.rule,
                    Rule::BundleHash
                        | Rule::BundleSize
                        | Rule::ContainerDamaged
                        | Rule::FileDamaged
                ) && policy::is_error_by_default(fault)
            }
        };
        if is_damage {
            let error = || Error::from(fault.clone()).at(place).in_file(&file.name.path);
            plans.entry(member.file).or_default().failure.get_or_insert_with(error);
        }
    }
    plans
}

/// These may have code, as the kernel caches of MIOpen do.
fn foreign_packages(facts: &RunFacts<Demands>) -> HashSet<MemberId> {
    let mut members = HashSet::new();
    for PlacedFault { location, fault } in &facts.faults {
        if let Location::Member(member) | Location::Part(member, _) = location
            && fault.unread == Some(Unread::ForeignPackage)
        {
            members.insert(*member);
        }
    }
    members
}

fn targets_of(tree: &Tree, member: &Member) -> BTreeSet<Target> {
    member.contents.objects().iter().filter_map(|&object| tree[object].target).collect()
}

/// ROCm 5 and 6 have other names for their libraries than the later releases.
fn newest_release(member: &Member) -> Option<Release> {
    let needed = &member.linkage()?.needed;
    let fits = |release: &Release| needed.iter().all(|name| release.other_major(name).is_none());
    let needs_an_old_hip = needed.iter().any(|it| {
        libraries::is_hip(it)
            && libraries::major_version(it) < Some(6)
            && libraries::major_version(it).is_some()
    });
    if fits(&Release(7, 0)) {
        return None;
    }
    [Release(6, 4), Release(5, 7)]
        .into_iter()
        .find(fits)
        .or(needs_an_old_hip.then_some(Release(5, 7)))
}
