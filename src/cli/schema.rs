//! `rheobase schema`.

use rheobase::Result;

use super::print;

pub fn main() -> Result<()> {
    print::write_json(&rheobase::model::build_schema())
}
