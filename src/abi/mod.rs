//! Facts of the AMDGPU ABI, and of the GPUs and releases that have it.

mod constants;
mod descriptor;
mod gpu;
pub(crate) mod libraries;
mod library_releases;
mod overrides;
pub(crate) mod products;
mod release;
mod simd;
mod target;
mod typed;
mod typed_names;

pub(crate) use constants::*;
pub(crate) use descriptor::{Descriptor, DescriptorFormat, Sizes};
pub(crate) use gpu::{Gpu, Isa};
pub(crate) use release::{Feature, Release, Releases};
pub(crate) use simd::Agprs;
pub(crate) use target::{Setting, Target};
