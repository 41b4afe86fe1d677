//! What a run has found, as one tree of members and one list of faults.
//!
//! A *member* is a file on the disk or in a package, so a folder and a package are the same kind of
//! tree. Facts go through here in one direction:
//!
//! 1. `sorting` puts what the walk has found in one file under its members, which gives `FileFacts`.
//! 2. `RunFacts` puts all files into the `Tree`, and `join` finds the kpack archives of its libraries.
//! 3. Later stages only borrow the tree. The rules across files see it as an `Installation` for each
//!    PATH, and add to the list of faults.

mod distributions;
mod file_facts;
mod file_name;
mod files;
pub(crate) mod gpu_names;
mod installation;
mod join;
mod kpack;
mod library_index;
mod library_view;
mod location;
mod member;
mod path;
mod run_facts;
pub(crate) mod sets;
mod sorting;
mod structure;

pub(crate) use distributions::{DistributionId, Distributions};
pub(crate) use file_facts::{FileFacts, ObjectFacts};
pub(crate) use file_name::{FileName, Origin};
pub(crate) use files::{DiskFile, FileLog, FileState, Neighbours, Note, PassedOver, Root};
pub(crate) use installation::{FolderFiles, Installation, InstalledMember};
pub(crate) use kpack::{LookUp, ObjectNames, SplitLibrary};
pub(crate) use library_index::{LibraryIndex, LinkedMember, PackageId, installed_path};
pub(crate) use library_view::{LibraryView, in_tree};
pub(crate) use location::{FileId, FolderPath, Location, MemberId, ObjectId, PlacedFault};
pub(crate) use member::{ChoiceOffer, Contents, HostFile, Member, MemberOffer, ObjectKernels};
pub(crate) use path::TreePath;
pub(crate) use run_facts::{ReadFile, RunFacts, Scanned};
pub(crate) use sorting::{Examination, FoundMember};
pub(crate) use structure::Tree;
