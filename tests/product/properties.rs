//! The invariant, on generated layouts and on damaged samples.

use std::cell::Cell;

use kdbind::{Hide, PatchOptions, VerifyOptions};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::elf_editor::*;
use crate::object_builder::Recipe;
use crate::support::sample;
use crate::unmoved::{assert_unmoved, patched_in_host};

fn recipes() -> impl Strategy<Value = Recipe> {
    let sizes = prop_oneof![Just((0, 0)), (0..1_u32 << 20, 0..65_536_u32)];
    let order = prop_oneof![
        Just((0..7).collect::<Vec<usize>>()),
        Just((0..7).collect::<Vec<usize>>()).prop_shuffle()
    ];
    let handle_size = prop::sample::select(vec![8, 16, 32]);
    (prop::collection::vec(sizes, 1..24), handle_size, any::<[bool; 6]>(), 1..24_usize, order)
        .prop_map(
            |(
                children,
                handle_size,
                [is_bss, is_local, has_got, has_own_note, has_notes_among_metadata, has_comment],
                kernels_in_a_note,
                order,
            )| Recipe {
                children,
                handle_size,
                is_bss,
                is_local,
                has_got,
                has_own_note,
                has_notes_among_metadata,
                has_comment,
                kernels_in_a_note,
                order,
                ..Recipe::plain(0)
            },
        )
}

fn options(choice: usize) -> PatchOptions {
    let mut options = PatchOptions::default();
    options.hide = [None, Some(Hide::Handles), Some(Hide::Kernels), None][choice];
    options.keep_metadata = choice == 3;
    options
}

fn errors_against(patched: &[u8], original: &[u8]) -> Vec<&'static str> {
    let mut options = VerifyOptions::default();
    options.against = Some(original);
    options.allow = vec!["warnings".into(), "scratch-too-large".into()];
    options.deny = vec!["table-moved".into()];
    let report = kdbind::verify(patched, &options).unwrap();
    report.objects.iter().flat_map(|object| &object.findings).map(|finding| finding.rule).collect()
}

fn config() -> Config {
    Config {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn any_layout_loads_as_the_runtime_would_have_filled_it(recipe in recipes(), choice in 0..4_usize, is_in_host: bool) {
        let recipe = Recipe { is_local: recipe.is_local && choice != 3, ..recipe };
        let original = Elf(recipe.build());
        let in_host = is_in_host.then(|| patched_in_host(&original, &options(choice)).ok()).flatten();
        // With one run of metadata, its keys free enough bytes, and `.comment` gives enough headers.
        let must_fit = recipe.has_comment && choice != 3 && !recipe.has_notes_among_metadata && !recipe.is_bss;
        prop_assert!(in_host.is_some() || !is_in_host || !must_fit);
        let patched = in_host.unwrap_or_else(|| original.patched_with(|it| *it = options(choice)));
        patched.assert_well_formed();
        assert_unmoved(&original, &patched, options(choice).hide);

        let (mut want, got) = (original.memory(), patched.memory());
        for (i, &(private, group)) in recipe.children.iter().enumerate() {
            let handle = original.address(&format!("k{i}.runtime.handle")) as usize;
            want.set(handle, WORD, BASE + original.address(&format!("k{i}.kd")));
            if recipe.handle_size > 8 {
                want.set(handle + 8, WORD, u64::from(private) | u64::from(group) << 32);
            }
        }
        for name in [".text", ".rodata", ".data", ".got", ".bss", ".note.own"] {
            let Some(section) = original.try_section(name) else { continue };
            let [address, size] = [SH_ADDR, SH_SIZE].map(|field| original.get(section, field) as usize);
            prop_assert!(want.0[address..][..size] == got.0[address..][..size], "{} differs", name);
        }
        prop_assert_eq!(patched.find(b".device_enqueue_symbol").is_some(), choice == 3);
        prop_assert_eq!(errors_against(&patched.0, &original.0), [""; 0]);
        prop_assert!(kdbind::patch(&patched.0, &options(choice)).unwrap().bytes.is_none());
    }
}

#[test]
fn a_damaged_sample_is_refused_or_patched_faithfully() {
    let names = vec!["bss.hsaco", "query.hsaco", "version2.hsaco", "emit-relocs.hsaco"];
    let changes = prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..6);
    let (patches, refusals) = (Cell::new(0), Cell::new(0));
    let cases = (prop::sample::select(names), changes, 0..4_usize);
    let outcome = TestRunner::new(config()).run(&cases, |(name, changes, choice)| {
        let mut bytes = sample(name);
        for (at, value) in changes {
            *at.get_mut(&mut bytes) = value;
        }
        match kdbind::patch(&bytes, &options(choice)).map(|done| done.bytes) {
            Ok(Some(patched)) => {
                patches.update(|count| count + 1);
                prop_assert!(!errors_against(&patched, &bytes).contains(&"patch-unfaithful"));
            }
            Ok(None) => {}
            Err(_) => refusals.update(|count| count + 1),
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(patches.get() >= 100 && refusals.get() >= 30, "{patches:?}, {refusals:?}");
}
