use super::*;
use crate::package_builder::*;

#[test]
fn a_member_past_the_limit_is_refused() {
    let zeros = vec![0; 2 << 20];
    let mut packages = each_package(&[("k", &sample("none.hsaco")), ("zeros", &zeros)]);
    packages.extend([gzip(&zeros), xz(&zeros), zstd(&zeros)]);
    for package in packages.iter().filter(|package| package.len() < zeros.len()) {
        assert_refused_with("--max-inflated 1M", package, "limit");
    }
}

#[test]
fn what_lies_inside_each_other_counts_together() {
    let filler = vec![0; 600 << 10];
    let inner = zip(DEFLATED, &[("k", &[sample("none.hsaco"), filler.clone()].concat())]);
    let side_by_side = zip(DEFLATED, &[("a", &inner), ("b", &inner), ("c", &inner)]);
    assert_within_limits("--max-inflated 1M", &side_by_side);
    let nested = gzip(&zip(STORED, &[("a", &inner), ("filler", &filler)]));
    assert_refused_with("--max-inflated 1M", &nested, "limit");
    assert_within_limits("--max-inflated 2M", &nested);
}

#[test]
fn packages_nest_eight_deep() {
    let nested =
        |levels| (0..levels).fold(sample("none.hsaco"), |inner, _| zip(DEFLATED, &[("k", &inner)]));
    assert_within_limits("", &nested(8));
    assert_refused(&nested(9), "8 levels of packages");
}

#[test]
fn a_size_in_a_header_is_checked_before_it_is_allocated() {
    assert_refused(&gzip(&tar_member("k", b'0', 1 << 40)), "limit");
    let wheel = zip(DEFLATED, &[("k", &[0; 100])]);
    assert_refused(&with(&wheel, find(&wheel, b"PK\x01\x02") + 24, 4, 1 << 31), "does not inflate");
}

#[test]
fn too_many_members_are_refused() {
    let members = zstd(&tar_member("k", b'0', 0).repeat(1000));
    assert_refused(&members.repeat(101), "limit of 100000");
}

#[test]
fn a_bomb_of_many_small_things_is_refused() {
    let wide = |inner: Vec<u8>, _| zstd(&tar(&[("k", &inner[..]); 100]));
    assert_refused(&(0..5).fold(b"x".to_vec(), wide), "limit");
}

#[test]
fn an_endless_name_or_padding_in_a_tar_stream_is_refused() {
    let zeros = zstd(&vec![0; 1 << 20]).repeat(1000);
    for first in [tar_member("long", b'L', 1 << 32), tar_member("k", b'0', 0)] {
        assert_refused(&[zstd(&first), zeros.clone()].concat(), "between two members");
    }
}

#[test]
fn many_members_take_little_memory() {
    let object = gzip(&sample("none.hsaco"));
    let names = Vec::from_iter((0..8000).map(|number| number.to_string()));
    let members = Vec::from_iter(names.iter().map(|name| (name.as_str(), &object[..])));
    assert_within_limits("", &zip(DEFLATED, &members));
}
