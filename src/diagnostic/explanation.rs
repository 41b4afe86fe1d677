//! Rules by name, and their text as `kdbind explain` and the manual give it.

use std::fmt::Write;

use super::catalog::Rule;
use super::error::{Error, ErrorKind};
use super::rule::Severity;
use crate::text::name::Quoted;
use crate::text::wording::near_miss;

impl Rule {
    pub fn name(self) -> &'static str {
        self.text().name
    }

    /// Finds a rule, or fails with the nearest name.
    pub fn by_name(name: &str) -> Result<Self, Error> {
        let rules = || Self::ALL.iter().copied();
        let plain = name.trim().to_ascii_lowercase().replace('_', "-");
        rules().find(|rule| rule.name() == plain).ok_or_else(|| {
            let guess = near_miss(&plain, rules().map(Self::name));
            let guess = guess.map(|rule| format!(" Did you mean '{rule}'?")).unwrap_or_default();
            let text = format!(
                "there is no rule {}.{guess} `kdbind explain` lists them all.",
                Quoted(name.as_bytes())
            );
            Error::new(ErrorKind::InvalidOption, text)
        })
    }

    /// The first sentence of its meaning.
    pub fn gist(self) -> &'static str {
        self.text().meaning.split_inclusive(". ").next().unwrap_or_default().trim_end()
    }

    pub fn default_level(self) -> &'static str {
        self.text().severity.map_or("off", Severity::name)
    }

    /// The text of `kdbind explain RULE`, and the rule's part of `docs/reference/rules.md`.
    pub fn explanation(self) -> String {
        let text = self.text();
        let mut explanation = format!("{} ({})\n", text.name, self.default_level());
        for (label, part) in [("Meaning", text.meaning), ("Cause", text.cause), ("Cure", text.cure)]
        {
            let _ = write!(explanation, "\n{label}: {part}\n");
        }
        if let Some((basis, evidence)) = text.basis {
            let _ = write!(explanation, "\nBasis ({}): {evidence}\n", basis.name());
        }
        explanation
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTRODUCTION: &str = "# Rules

Look up a rule here when `kdbind verify` has reported it. `kdbind explain RULE` prints the same text.
[Concepts](concepts.md) explains the words, and AMD's components ROCr, comgr and CLR.

Each heading gives the rule's default level:

- An **error** means that the runtime will fail or misbehave on the machines that you have named, or that
  a handle is not bound.
- A **warning** depends on what kdbind cannot know, such as another package or the user's system.
- A rule that is **off** runs only if you ask for it. Either it is about code that works but that a team
  may forbid, or it has to read the instructions.

`--allow RULE` turns a rule off, and `--deny RULE` makes it an error.

Every error has a **basis**, which says why kdbind fails such a file. What only looks wrong, or ships and
works, is a warning at most. A few rules therefore give either, depending on the case. For example,
`kernel-sizes` gives only a warning for the group size of a kernel that is not enqueued.

| Basis | Means |
|---|---|
| run | AMD's runtime failed on such a file, over the fake driver of the [runtime tests](../contributing/runtime-tests.md). |
| source | The named function of ROCr, comgr or CLR fails or goes wrong. |
| damage | The file's structure is broken. That is an error even where a runtime overlooks it. |
| unchecked | kdbind could not check the file, and so does not pass it. |
";

    #[test]
    fn every_error_has_a_basis() {
        for rule in Rule::ALL.iter().filter(|rule| rule.text().severity == Some(Severity::Error)) {
            assert!(rule.explanation().contains("\nBasis ("), "{}", rule.name());
        }
    }

    #[test]
    fn the_manual_has_the_text_of_explain() {
        let mut page = INTRODUCTION.to_owned();
        for family in Rule::ALL.chunk_by(|a, b| a.text().family == b.text().family) {
            page += &format!("\n## {}\n", family[0].text().family);
            for rule in family {
                page += &format!("\n### {}", rule.explanation());
            }
        }
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/rules.md");
        if std::env::var_os("KDBIND_BLESS").is_some() {
            std::fs::write(path, &page).unwrap();
        }
        let is_current = std::fs::read_to_string(path).unwrap() == page;
        assert!(
            is_current,
            "docs/reference/rules.md is stale: run `KDBIND_BLESS=1 cargo test --lib`"
        );
    }
}
