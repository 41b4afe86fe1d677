//! A kernel in the form of `docs/report.schema.json`.

use serde::Serialize;
use serde::ser::{SerializeStruct, Serializer};

use super::fields::FIELDS;
use super::kernel::Kernel;

/// The fields that every kernel has besides the numbers of `FIELDS`.
const OTHER_FIELDS: usize = 8;

#[derive(Serialize)]
struct UnknownEnqueues<'k> {
    reason: &'k str,
    at_least: &'k [String],
}

impl Serialize for Kernel {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let optional = usize::from(self.enqueues_unknown.is_some())
            + 2 * usize::from(self.arguments.is_some());
        let count = FIELDS.len() + OTHER_FIELDS + optional;
        let mut json = serializer.serialize_struct("Kernel", count)?;
        json.serialize_field("name", &self.name)?;
        json.serialize_field("demangled_name", &self.demangled_name())?;
        json.serialize_field("hidden", &self.hidden)?;
        for field in &FIELDS {
            json.serialize_field(field.name, &(field.value)(self))?;
        }
        json.serialize_field("occupancy_limit", &self.occupancy_limit)?;
        json.serialize_field("hostcall", &self.hostcall)?;
        json.serialize_field("dynamic_stack", &self.dynamic_stack)?;
        json.serialize_field("inputs", &self.inputs)?;
        if let Some(arguments) = &self.arguments {
            json.serialize_field("arguments", arguments)?;
            json.serialize_field("address_range", &self.address_range)?;
        }
        match &self.enqueues_unknown {
            None => json.serialize_field("enqueues", &Some(&self.enqueues))?,
            Some(reason) => {
                // This is null rather than a list that may be short, so that no script takes it for complete.
                json.serialize_field("enqueues", &None::<()>)?;
                let unknown = UnknownEnqueues { reason, at_least: &self.enqueues };
                json.serialize_field("enqueues_unknown", &unknown)?;
            }
        }
        json.end()
    }
}
