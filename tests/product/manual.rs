//! The output that the manual shows is today's.

use std::fs;

use crate::support::{Scratch, project};

#[test]
fn each_example_prints_what_the_manual_shows() {
    let scratch = Scratch::new();
    scratch.shell(&format!("cp -R '{}' .", project("testdata").display())).exits(0);
    let pages = fs::read_dir(project("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|it| it == "md"));
    let mut count = 0;
    for (page, folder) in pages.map(|page| (page, "testdata")).chain([(project("README.md"), ".")])
    {
        for block in fs::read_to_string(&page).unwrap().split("```text\n$ ").skip(1) {
            let (command, shown) = block.split_once("```").unwrap().0.split_once('\n').unwrap();
            let command = command.replace("/tmp/", "");
            let printed = scratch.shell(&format!("cd {folder}; {command} 2>&1")).stdout;
            assert_eq!(printed, shown, "{}: {command}", page.display());
            count += 1;
        }
    }
    assert!(count > 0);
}
