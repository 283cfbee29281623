//! Edge lists: a synapse on each row of a table.

use rayon::prelude::*;

use super::arrays::format_sign_counts;
use super::open_file;
use super::open_file::OpenFile;
use super::values::UnitConversion;
use super::{signs, unused};
use crate::error::{Error, Result};
use crate::model::EdgeList;
use crate::model::cursor::{Fields, Item};
use crate::model::rule::Endpoints;
use crate::model::scalar::Domain;
use crate::number::FixedPointArray;

/// The column roles, in their order in a file without a header.
const ROLES: [&str; 4] = ["source", "target", "weight", "delay"];

/// What PyNN and users of `numpy.savetxt` call the first two columns in a comment.
const ENDPOINT_NAMES: [[&str; 2]; 5] = [["i", "j"], ["u", "v"], ["src", "dst"], ["pre", "post"], ["from", "to"]];

/// The synapses in file order, with a weight for each.
pub fn read_edges(item: Item, endpoints: &Endpoints) -> Result<EdgeList> {
    let fields = open_file::read_file_fields(
        item,
        &[&ROLES[..], &["time_unit", "where", "sign", "symmetric", "ignore"]].concat(),
    )?;
    let open_file = OpenFile::new(&fields)?;
    let chosen = choose_columns(&open_file, &fields)?;
    open_file.table.preload_columns(&Vec::from_iter(chosen.into_iter().flatten()));
    let read_endpoint = |role: usize, units| {
        open_file.resolve_units(
            &open_file
                .get_column_at(chosen[role].ok_or_else(|| open_file.make_ambiguous_column_error(ROLES[role]))?)?,
            units,
        )
    };
    let (sources, targets) = (read_endpoint(0, &endpoints.source)?, read_endpoint(1, &endpoints.target)?);
    let numbers = |role: usize, domain: &Domain| {
        chosen[role]
            .map(|index| {
                UnitConversion::from_fields(&fields, ROLES[role], domain)?
                    .convert_column(&open_file, &open_file.get_column_at(index)?)
            })
            .transpose()
    };
    let weights =
        numbers(2, &Domain::NUMBER)?.unwrap_or_else(|| FixedPointArray::from_integers(vec![1; sources.len()]));
    let delays =
        numbers(3, &Domain::DELAY)?.map(|steps| steps.numerators.into_iter().map(|step| step as u32).collect());
    fields.reject_unused_key("time_unit", "without a column of delays")?;

    let mut edges = EdgeList { sources, targets, weights, delays };
    fields.read_optional("sign", |sign| signs::apply_signs(sign, &open_file, &endpoints.source, &mut edges))?;
    unused::check_edges(&open_file, &fields, chosen, edges.weights.min_max().0 < 0)?;
    if fields.read_optional("symmetric", Item::read_bool)? == Some(true) {
        fields.require_key("symmetric")?.with_span(add_reverse_edges(&mut edges, endpoints))?;
    }
    let role =
        |(role, index): (&str, Option<usize>)| Some(format!("{role} `{}`", open_file.table.format_column_name(index?)));
    let roles: Vec<String> = ROLES.into_iter().zip(chosen).filter_map(role).collect();
    let (from, to, counts) =
        (endpoints.source.population, endpoints.target.population, format_sign_counts(&edges.weights.numerators));
    open_file.add_note(format!("Edges from `{from}` to `{to}`, with {}: {counts}", roles.join(", ")));
    Ok(edges)
}

/// The column of each role: the one that the model selects, or else the one inferred from the file.
fn choose_columns(open_file: &OpenFile, fields: &Fields) -> Result<[Option<usize>; 4]> {
    let choices = ROLES.map(|role| fields.get(role));
    let mut chosen = [None; 4];
    for (role, choice) in choices.iter().enumerate() {
        if let Some(choice) = choice.filter(|choice| role < 2 || choice.value().as_bool() != Some(false)) {
            chosen[role] = Some(open_file.resolve_column_index(choice)?);
            if chosen[..role].contains(&chosen[role]) {
                return Err(choice.error("this column has been chosen for something else already"));
            }
        }
    }
    let by_name = choices.iter().flatten().any(|choice| choice.value().is_str());
    let table = &open_file.table;
    let has_names =
        by_name || open_file.file.with_span(table.get_column_names())?.is_some() && !table.has_default_header();
    let in_order = chosen.iter().all(Option::is_none);
    let excluded = [&open_file.ignored_columns[..], &table.find_index_columns()].concat();
    let positions: Vec<usize> =
        (0..table.column_count()).filter(|index| !excluded.contains(index)).take(ROLES.len()).collect();
    if !has_names && in_order {
        check_no_row_index(open_file, positions.len())?;
    }
    let starts_with_endpoints = table.has_comment_header()
        && ENDPOINT_NAMES.iter().any(|endpoints| {
            (0..2).all(|index| table.find_column(endpoints[index]).is_ok_and(|found| found == Some(index)))
        });
    for role in (0..ROLES.len()).filter(|&role| choices[role].is_none()) {
        let suggested = match has_names && !(starts_with_endpoints && role < 2) {
            true => open_file
                .file
                .with_span(table.find_column(ROLES[role]))?
                .filter(|index| !open_file.ignored_columns.contains(index)),
            false => positions
                .get(role)
                .copied()
                .filter(|index| role < 2 || in_order && !open_file.filter_columns.contains(index)),
        };
        chosen[role] = suggested.filter(|&index| !chosen.contains(&Some(index)));
    }
    Ok(chosen)
}

/// Rejects a first column 0, 1, 2, … as the sources if enough other columns follow to form an edge.
fn check_no_row_index(open_file: &OpenFile, column_count: usize) -> Result<()> {
    let table = &open_file.table;
    let may_have_index = table.is_text()
        && table.options().index.is_none()
        && table.get_column_names().is_ok_and(|names| names.is_none());
    if may_have_index && column_count > 3 && table.row_count() > 2 && !open_file.ignored_columns.contains(&0) {
        let column = open_file.file.with_span(table.get_column_at(0))?;
        if (0..column.row_count()).all(|row| column.get_text(row).parse() == Ok(row)) {
            return Err(open_file
                .add_file_context(Error::input("column 1 counts the rows, and could be the sources or a row index"))
                .help(
                    "beside `file`, add `index = true` to leave it out, or `index = false` to take it for the sources",
                ));
        }
    }
    Ok(())
}

/// Adds the reverse of each edge between two distinct units.
fn add_reverse_edges(edges: &mut EdgeList, endpoints: &Endpoints) -> Result<()> {
    if endpoints.source.population != endpoints.target.population {
        return Err(Error::input("`symmetric` needs a projection from a population onto itself"));
    }
    let mut pairs: Vec<_> =
        edges.sources.iter().zip(&edges.targets).map(|(&a, &b)| (a.min(b), a.max(b), a < b)).collect();
    pairs.par_sort_unstable();
    if let Some(&[(a, b, _), _]) = pairs.array_windows().find(|[x, y]| (x.0, x.1) == (y.0, y.1) && x.2 != y.2) {
        let (a, b) = (endpoints.source.get_name(a as usize), endpoints.source.get_name(b as usize));
        return Err(Error::input(format!(
            "the file lists `{a}` and `{b}` both ways already, so they would count twice"
        ))
        .help("remove `symmetric`"));
    }
    for edge in 0..pairs.len() {
        let (source, target) = (edges.sources[edge], edges.targets[edge]);
        if source != target {
            edges.sources.push(target);
            edges.targets.push(source);
            edges.weights.numerators.push(edges.weights.numerators[edge]);
            edges.delays.iter_mut().for_each(|delays| delays.push(delays[edge]));
        }
    }
    Ok(())
}
