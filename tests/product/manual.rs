//! The output that the manual shows is today's, and its links lead somewhere.

use std::fs;
use std::path::PathBuf;

use crate::support::{Scratch, project};

fn pages() -> Vec<PathBuf> {
    let mut pages = vec![project("README.md")];
    for entry in walkdir::WalkDir::new(project("docs")) {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|it| it == "md") {
            pages.push(path);
        }
    }
    pages
}

/// The names by which links lead to the headings of a page, as GitHub makes them.
fn anchors(page: &str) -> Vec<String> {
    let mut anchors = Vec::new();
    for line in page.lines().filter(|line| line.starts_with('#')) {
        let mut heading = line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        heading.retain(|c| c.is_alphanumeric() || c == '-');
        anchors.push(heading);
    }
    anchors
}

#[test]
fn each_link_leads_to_a_file_and_a_heading_and_the_readme_leads_to_each_page() {
    let readme = fs::read_to_string(project("README.md")).unwrap();
    for page in pages() {
        let name = page.strip_prefix(project("")).unwrap().display();
        assert!(page.ends_with("README.md") || readme.contains(&format!("]({name})")), "{name}");
        for after in fs::read_to_string(&page).unwrap().split("](").skip(1) {
            let link = after.split_once(')').unwrap().0;
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let text = fs::read_to_string(target).unwrap_or_else(|_| panic!("{name}: {link}"));
            assert!(anchor.is_empty() || anchors(&text).contains(&anchor.into()), "{name}: {link}");
        }
    }
}

#[test]
fn each_example_prints_what_the_manual_shows() {
    let scratch = Scratch::new();
    scratch.shell(&format!("cp -R '{}' .", project("testdata").display())).exits(0);
    let mut count = 0;
    for page in pages() {
        let folder = if page.ends_with("README.md") { "." } else { "testdata" };
        for block in fs::read_to_string(&page).unwrap().split("```text\n$ ").skip(1) {
            let (command, shown) = block.split_once("```").unwrap().0.split_once('\n').unwrap();
            let command = command.replace("/tmp/", "");
            let printed = scratch.shell(&format!("cd {folder}; {command} 2>&1")).stdout;
            assert_eq!(printed, shown.replace("/tmp/", ""), "{}: {command}", page.display());
            count += 1;
        }
    }
    assert!(count > 0);
}
