//! Reads an archive's JSON, of any schema version that we know.

use std::borrow::Cow;

use serde::de::DeserializeOwned;

use super::schema::{ExportedProgram, SchemaVersion, Versions};
use crate::error::{Result, bail, error};
use crate::host::require_not_cancelled;

const OLDEST_MAJOR: u32 = 5;
/// Later minor versions only add to it, so they open unless the model uses what they add.
const NEWEST: SchemaVersion = SchemaVersion { major: 8, minor: 20 };

pub fn parse<T: DeserializeOwned>(json: &[u8], entry: &str) -> Result<T> {
    serde_json::from_slice(json).map_err(|cause| {
        error!(Damaged, "{entry} is not what PyTorch writes: {cause}").or_too_deep()
    })
}

pub fn parse_program(json: &[u8], entry: &str) -> Result<ExportedProgram> {
    let (mut json, mut program) = (Cow::from(json), parse::<ExportedProgram>(json, entry));
    if program.is_err() {
        require_not_cancelled()?;
        json = with_quoted_floats(&json).into();
        program = parse(&json, entry);
    }
    let SchemaVersion { major, minor } = match &program {
        Ok(program) => program.schema_version,
        Err(_) => match parse::<Versions>(&json, entry) {
            Ok(versions) => versions.schema_version,
            Err(_) => return program,
        },
    };
    let version = format!("the file has schema version {major}.{minor}");
    match program {
        _ if major > NEWEST.major => {
            bail!(Unsupported, "{version}, newer than {}. Update lowtorch", NEWEST.major)
        }
        _ if major < OLDEST_MAJOR => {
            bail!(Unsupported, "{version}. Export it again with PyTorch 2.4 or later")
        }
        Err(cause) if major == NEWEST.major && minor > NEWEST.minor => {
            bail!(
                Unsupported,
                "{version}, and uses something new ({}). Update lowtorch",
                cause.message()
            )
        }
        program => program,
    }
}

/// Up to PyTorch 2.6, infinities and NaN are bare words, which JSON does not allow. Later they are
/// strings.
fn with_quoted_floats(mut rest: &[u8]) -> Vec<u8> {
    let mut quoted = Vec::with_capacity(rest.len());
    let mut in_string = false;
    while let Some(&byte) = rest.first() {
        let words: [&[u8]; 3] = [b"-Infinity", b"Infinity", b"NaN"];
        let may_be_word = !in_string && matches!(byte, b'-' | b'I' | b'N');
        if may_be_word && let Some(word) = words.into_iter().find(|word| rest.starts_with(word)) {
            quoted.extend([b"\"", word, b"\""].concat());
            rest = &rest[word.len()..];
        } else {
            let taken;
            (taken, rest) = rest.split_at(if byte == b'\\' { rest.len().min(2) } else { 1 });
            quoted.extend_from_slice(taken);
            in_string ^= byte == b'"';
        }
    }
    quoted
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Code;

    fn program(major: u32, minor: u32, inputs: &str) -> Result<ExportedProgram> {
        let json = format!(
            r#"{{"graph_module": {{
                "graph": {{"inputs": [{inputs}], "outputs": [], "nodes": [], "tensor_values": {{}}, "sym_int_values": {{}}}},
                "signature": {{"input_specs": [], "output_specs": []}}, "module_call_graph": []}},
              "range_constraints": {{"s0": {{"min_val": 2, "max_val": Infinity}},
                "u0": {{"min_val": -Infinity, "max_val": 9223372036854775806}}}},
              "a_later_field": 1, "schema_version": {{"major": {major}, "minor": {minor}}}}}"#
        );
        parse_program(json.as_bytes(), "model.json")
    }

    #[test]
    fn bare_words_are_quoted_outside_strings() {
        let quoted = with_quoted_floats(br#"["NaN \" NaN\\", NaN, -Infinity, -1, Infinity]"#);
        assert_eq!(quoted, br#"["NaN \" NaN\\", "NaN", "-Infinity", -1, "Infinity"]"#);
    }

    #[test]
    fn every_spelling_of_no_bound_is_none() {
        let ranges = program(7, 3, r#"{"as_float": NaN}"#).unwrap().range_constraints;
        let bounds = |name: &str| (ranges[name].min_val, ranges[name].max_val);
        assert_eq!([bounds("s0"), bounds("u0")], [(Some(2), None), (None, None)]);
    }

    #[test]
    fn a_newer_minor_version_opens_and_a_newer_major_one_does_not() {
        let refusal =
            |major, minor, inputs| program(major, minor, inputs).err().map(|error| error.code());
        let new = r#"{"as_something_new": 1}"#;
        assert_eq!(refusal(8, 99, ""), None);
        for refused in
            [refusal(9, 0, ""), refusal(9, 0, new), refusal(8, 99, new), refusal(4, 1, "")]
        {
            assert_eq!(refused, Some(Code::Unsupported));
        }
        assert_eq!(refusal(8, 2, new), Some(Code::Damaged));
    }
}
