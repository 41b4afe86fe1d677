//! JUnit XML: one test case for each code object.

use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::render::findings;
use crate::report::{Failure, Finding, Object, Run};

type Xml<'w> = Writer<&'w mut dyn Write>;

pub(crate) fn write(out: &mut dyn Write, run: &Run) -> io::Result<()> {
    let tests = (run.objects().count() + run.failures.len()).to_string();
    let failures = run.objects().filter(|object| first_error(object).is_some()).count().to_string();
    let errors = run.failures.len().to_string();
    let totals = [
        ("name", "kdbind verify"),
        ("tests", &tests),
        ("failures", &failures),
        ("errors", &errors),
    ];
    let mut xml = Writer::new_with_indent(out, b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites").with_attributes(totals).write_inner_content(|xml| {
        let suite = xml.create_element("testsuite").with_attributes(totals);
        suite.write_inner_content(|xml| test_cases(xml, run))?;
        Ok(())
    })?;
    writeln!(xml.into_inner())
}

fn test_cases(xml: &mut Xml, run: &Run) -> io::Result<()> {
    let configuration = run.configuration.iter().map(|file| ("configuration", file));
    let links = run.skipped_to_name().map(|skipped| ("link not followed", &skipped.path));
    let properties = Vec::from_iter(configuration.chain(links));
    if !properties.is_empty() {
        xml.create_element("properties").write_inner_content(|xml| {
            for (name, value) in properties {
                let attributes = [("name", name), ("value", value)];
                xml.create_element("property").with_attributes(attributes).write_empty()?;
            }
            Ok(())
        })?;
    }
    for object in run.objects() {
        test_case(xml, &object.path, |xml| write_findings(xml, object))?;
    }
    for failure in run.failures.iter().map(Failure::from) {
        test_case(xml, &failure.path, |xml| error(xml, &failure.message))?;
    }
    Ok(())
}

fn error(xml: &mut Xml, message: &str) -> io::Result<()> {
    xml.create_element("error").with_attribute(("message", message)).write_empty()?;
    Ok(())
}

fn first_error(object: &Object) -> Option<&Finding> {
    object.findings.iter().find(|finding| finding.fails())
}

fn test_case(
    xml: &mut Xml,
    name: &str,
    contents: impl FnOnce(&mut Xml) -> io::Result<()>,
) -> io::Result<()> {
    let element =
        xml.create_element("testcase").with_attributes([("classname", "kdbind"), ("name", name)]);
    element.write_inner_content(contents).map(drop)
}

fn write_findings(xml: &mut Xml, object: &Object) -> io::Result<()> {
    let mut lines = Vec::new();
    findings::write(&mut anstream::StripStream::new(&mut lines), [object])?;
    let element = match first_error(object) {
        Some(error) => xml
            .create_element("failure")
            .with_attributes([("type", error.rule), ("message", &error.message)]),
        None if lines.is_empty() => return Ok(()),
        None => xml.create_element("system-out"),
    };
    element.write_text_content(BytesText::new(&String::from_utf8_lossy(&lines))).map(drop)
}
