//! Explicit edge lists.

use super::cursor::Item;
use super::rule::Endpoints;
use super::scalar::Domain;
use super::{EdgeList, files};
use crate::error::Result;
use crate::number::FixedPointArray;

/// Reads `edges`, from the model or from a file.
pub(super) fn read_edges(item: Item, endpoints: &Endpoints) -> Result<EdgeList> {
    let edges =
        if item.value().is_table() { files::read_edges(item, endpoints)? } else { read_inline(item, endpoints)? };
    Ok(edges.into_sorted())
}

fn read_inline(item: Item, endpoints: &Endpoints) -> Result<EdgeList> {
    const FORM: &str = "an edge is [source, target], [source, target, weight] or [source, target, weight, delay]";
    let (mut sources, mut targets, mut weights, mut delays) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for edge in item.read_list()? {
        let entries = edge.read_list().map_err(|error| error.help(FORM))?;
        if !(2..=4).contains(&entries.len()) {
            return Err(edge.error(format!("expected 2 to 4 values, found {}", entries.len())).help(FORM));
        }
        sources.push(endpoints.source.read_unit(entries[0])?);
        targets.push(endpoints.target.read_unit(entries[1])?);
        weights.push(
            entries.get(2).map_or(Ok(1.into()), |weight| weight.with_key("weight").read_scalar(&Domain::NUMBER))?,
        );
        if let Some(delay) = entries.get(3) {
            delays.push(delay.with_key("delay").read_steps(&Domain::DELAY)? as u32);
        }
        if !delays.is_empty() && delays.len() != sources.len() {
            return Err(edge.error("either every edge of a list has a delay, or none has"));
        }
    }
    let weights = if weights.is_empty() {
        FixedPointArray::from_integers(vec![1])
    } else {
        FixedPointArray::from_exact(&weights)
    };
    Ok(EdgeList { sources, targets, weights, delays: Some(delays).filter(|delays| !delays.is_empty()) })
}
