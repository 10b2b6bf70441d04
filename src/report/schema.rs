//! The JSON Schema of `diagnose -o json`, published as docs/report.schema.json.

use schemars::Schema;
use schemars::generate::SchemaSettings;

use crate::diagnose::Report;

pub fn of_report() -> Schema {
    SchemaSettings::draft2020_12().for_serialize().into_generator().into_root_schema_for::<Report>()
}
