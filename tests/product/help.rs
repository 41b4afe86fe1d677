//! The help, the completions and the man page.

use crate::support::Scratch;

const COMMANDS: [&str; 12] = [
    "patch",
    "verify",
    "slim",
    "doctor",
    "inspect",
    "diff",
    "extract",
    "link",
    "shim",
    "explain",
    "completions",
    "man",
];

#[test]
fn every_help_has_an_example_of_its_command() {
    let scratch = Scratch::new();
    let help = scratch.kdbind("--help").exits(0).prints("Example").stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let listed: Vec<_> = listed.map_while(|line| line.split_whitespace().next()).collect();
    assert_eq!(listed, [&COMMANDS[..], &["help"]].concat());
    for command in COMMANDS {
        let help = scratch.kdbind(&format!("{command} --help")).exits(0).stdout;
        let (_, examples) = help.split_once("\nExample").expect(command);
        assert!(examples.contains(&format!("kdbind {command}")), "{help}");
    }
}

#[test]
fn completions_for_each_shell_have_the_commands_and_options() {
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let script = Scratch::new().kdbind(&format!("completions {shell}")).exits(0).stdout;
        for word in COMMANDS.iter().chain(&["keep-metadata", "linker", "expect-target"]) {
            assert!(script.contains(word), "{shell} lacks {word}");
        }
    }
}

#[test]
fn the_man_page_has_each_commands_usage_options_and_examples() {
    let scratch = Scratch::new();
    let page = scratch.kdbind("man").exits(0).prints(".TH kdbind 1").stdout.replace("\\-", "-");
    for command in COMMANDS {
        let (_, rest) =
            page.split_once(&format!(".SH \"KDBIND {}\"", command.to_uppercase())).expect(command);
        let section = rest.split("\n.SH ").next().unwrap();
        let help = scratch.kdbind(&format!("{command} --help")).exits(0).stdout;
        let usage = help.lines().filter_map(|line| line.strip_prefix("Usage: "));
        let options = help.split_whitespace().filter(|word| word.starts_with("--"));
        let options = options.filter_map(|word| word.split('[').next());
        let examples = help.split_once("\nExample").unwrap().1.lines().skip(1).map(str::trim);
        for text in usage.chain(options).chain(examples) {
            assert!(section.contains(text), "no {text:?} in:\n{section}");
        }
    }
    assert!(page.contains(".SH \"EXIT STATUS\""));
}
