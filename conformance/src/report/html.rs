//! Reports as one self-contained page. `maud` escapes all text, and what comes from a subject or a case is clipped.

use super::{Counts, Group, Report};
use crate::base::failure::Grid;
use crate::base::text::{clipped, printable};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use setitem_reference::Rule;

/// A longer row of cells wraps.
const MAX_COLUMNS: usize = 16;

pub(crate) fn html(reports: &[Report]) -> String {
    let numbered = reports.iter().enumerate();
    let (failing, others): (Vec<_>, Vec<_>) = numbered.partition(|(_, report)| report.is_failure());
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="setitem-conformance-format" content=(crate::format::FORMAT);
                title { "setitem conformance" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { "Conformance of " code { "x[index] = value" } }
                @for (number, report) in failing.into_iter().chain(others) { (subject(number, report)) }
                (matrix(reports))
            }
        }
    };
    printable(&page.into_string()).into()
}

/// Rules with a failure come first, and those that no subject takes are folded.
fn matrix(reports: &[Report]) -> Markup {
    let any = |rule: Rule, count: fn(Counts) -> u64| {
        let mut all = reports.iter();
        all.any(|report| count(report.counts_of(rule)) > 0)
    };
    let (mut judged, mut unsupported): (Vec<Rule>, Vec<Rule>) = (Rule::ALL.iter())
        .partition(|&&rule| any(rule, |counts| counts.passed + counts.failed + counts.known));
    judged.sort_by_key(|&rule| !any(rule, |counts| counts.failed));
    unsupported.retain(|&rule| any(rule, |counts| counts.unsupported));
    html! {
        h2 { "By rule" }
        p.note { "Each cell counts the tests that use the rule. A failure counts under the narrowest rule that explains it. The larger the share that fails, the deeper the red." }
        (rows(reports, &judged))
        @if !unsupported.is_empty() {
            details { summary { "Rules that are unsupported" } (rows(reports, &unsupported)) }
        }
    }
}

fn rows(reports: &[Report], rules: &[Rule]) -> Markup {
    html! {
        div.scroll { table.matrix {
            thead { tr {
                th colspan="2" { "Rule" }
                @for (number, report) in reports.iter().enumerate() {
                    th { a href={ "#subject-" (number) } { (clipped(&report.subject)) } }
                }
            } }
            tbody { @for &rule in rules {
                tr {
                    th { (rule) }
                    td { (rule.title()) }
                    @for (number, report) in reports.iter().enumerate() { (matrix_cell(number, report, rule)) }
                }
            } }
        } }
    }
}

fn matrix_cell(number: usize, report: &Report, rule: Rule) -> Markup {
    let Counts {
        passed,
        unsupported,
        known,
        failed,
    } = report.counts_of(rule);
    let group = report
        .groups
        .iter()
        .position(|group| group.members().any(|own| own.is_charged_to(rule)));
    let class = if group.is_some() {
        "fail"
    } else if passed > 0 {
        "pass"
    } else {
        "none"
    };
    let share = failed as f64 / (passed + failed + known).max(1) as f64;
    html! {
        td class=(class) style=[group.map(|_| format!("--share: {share:.3}"))] {
            @if let Some(group) = group { a href={ "#failure-" (number) "-" (group) } { (failed) " failed" } " " small { (format!("({:.1}%)", 100.0 * share)) } " " }
            @if passed > 0 { (passed) " passed " }
            @if unsupported > 0 { small { (unsupported) " unsupported" } " " }
            @if known > 0 { small { (known) " known" } }
        }
    }
}

fn subject(number: usize, report: &Report) -> Markup {
    html! {
        h2 id={ "subject-" (number) } { (clipped(&report.subject)) }
        p { (clipped(&report.summary())) " (" (clipped(&report.run_name())) ")" }
        @for (k, group) in report.groups.iter().enumerate() {
            section id={ "failure-" (number) "-" (k) } { (failure(group)) }
        }
        @if !report.unexpected_passes.is_empty() {
            p { "Listed as expected failures, but not failing: " (clipped(&report.unexpected_passes.join(", "))) }
        }
        @for warning in report.warnings() { p { (clipped(&warning)) } }
        @if report.known_faults().next().is_some() {
            h3 { "Known faults" }
            ul { @for met in report.known_faults() { li { (clipped(&met.to_string())) } } }
        }
        details {
            summary { "What is unsupported, known or not tested" }
            ul.note {
                @for (class, reason, count) in report.reasons() { li { (count) " " (class) ": " (clipped(reason)) } }
                @for line in report.untested_lines() { li { (line) } }
            }
        }
    }
}

fn failure(group: &Group) -> Markup {
    let case = clipped(&group.case);
    html! {
        h3 { (group.title()) " " small { (group.count) " in all, such as " (clipped(&group.id)) } }
        p.note { (group.uses.join(", ")) }
        pre { (clipped(&group.listing)) }
        p { (clipped(&group.message)) }
        @if !group.differs.is_empty() { p.note { "Differs: " (group.differs.words().join(", ")) } }
        @if let Some(grid) = &group.grid {
            div.grids {
                (cells(grid, "Expected", &grid.expected))
                (cells(grid, "Actual", &grid.actual))
            }
        }
        details {
            summary { "Line for a case file" }
            @if case == group.case { pre { (case) } } @else { p { "It is too long for this page. The JSON report and the saved failures have it." } }
        }
        @for other in &group.also {
            details { summary { "The same message, with " (other.uses.join(", ")) } (failure(other)) }
        }
    }
}

/// The last axis runs across. A gap sets off each plane of the last two.
fn cells(grid: &Grid, side: &str, cells: &[String]) -> Markup {
    let width = grid.shape.last().map_or(1, |&extent| extent.max(1));
    let rows_per_plane = grid
        .shape
        .iter()
        .nth_back(1)
        .map_or(1, |&extent| extent.max(1));
    let numbered: Vec<_> = cells.iter().enumerate().collect();
    html! {
        table.grid {
            caption { (side) ": " (grid.of) " " (format!("{:?}", grid.shape)) }
            @for (row, whole) in numbered.chunks(width).enumerate() {
                @for part in whole.chunks(MAX_COLUMNS) {
                    tr.plane[row > 0 && row % rows_per_plane == 0] {
                        @for (k, cell) in part { td.wrong[grid.wrong.contains(k)] { (cell) } }
                    }
                }
            }
        }
    }
}
