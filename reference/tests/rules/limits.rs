//! Input that is vast gets its answer at once, in little memory.

use crate::{broken, bytes, dense, strided, text, written};
use setitem_reference::{Item, Rule, Selector, Value, parse_index};

const VAST: usize = 1 << 60;

/// The rules that `text` breaks, and the most bytes that reading it holds at once.
fn parse(text: &str) -> (Vec<Rule>, usize) {
    let mut rules = Vec::new();
    let used = allocation_counter::measure(|| rules = broken(parse_index(text)));
    (rules, used.bytes_max as usize)
}

#[test]
fn i1_an_index_has_at_most_1024_items() {
    for (count, rules) in [(1024, vec![]), (1025, vec![Rule::I1])] {
        let items = Selector::Index(vec![Item::NewAxis; count]);
        for selector in [items, text(&"True,".repeat(count))] {
            assert_eq!(broken(selector.select(&dense(&[2]))), rules);
        }
    }
    for item in ["True,", "[0],"] {
        let (rules, most) = parse(&item.repeat(2_000_000));
        assert_eq!(rules, [Rule::I1]);
        assert!(most < 1 << 18, "{most} bytes");
    }
}

#[test]
fn i5_reading_a_list_takes_a_small_multiple_of_its_length() {
    // An entry of two characters takes 8 bytes, in a vector that holds its old block while it doubles.
    for entry in ["0,", "[0],", "[],", "True,"] {
        let list = format!("[{}]", entry.repeat(20_000));
        let (rules, most) = parse(&list);
        assert_eq!(rules, []);
        assert!(most <= 12 * list.len(), "{most} bytes for {entry}");
    }
}

#[test]
fn vast_axes_are_not_listed() {
    let long = strided(&[VAST], &[0], 0);
    let part_of_long = |index| Value::Tensor {
        meta: long.clone(),
        buffer: Some(vec![9]),
        selector: text(index),
    };
    for index in ["-2:", "5:3:-1", "[0, -1]"] {
        assert_eq!(written(&[3], "1:", &part_of_long(index)), Ok(vec![0, 9, 9]));
    }
    let empty = dense(&[0, VAST]);
    assert_eq!(
        empty.at(&text("[]")).assign(&mut [], &part_of_long("")),
        Ok(())
    );
    assert_eq!(broken(empty.at(&text("")).gradient(&[], &[])), []);
}

#[test]
fn a5_a_result_too_large_for_memory_is_an_error() {
    let (long, value) = (strided(&[VAST], &[0], 0), bytes(&[], &[9]));
    assert_eq!(
        broken(long.at(&text("0")).assigned(&[0], &value)),
        [Rule::A5]
    );
    let of_a_vast_value = dense(&[0, VAST]).at(&text("")).gradient(&[], &[VAST]);
    assert_eq!(broken(of_a_vast_value), [Rule::A5]);
}

#[test]
fn f6_index_arrays_give_at_most_2_to_the_40_positions() {
    for (last, rules) in [(1024, vec![]), (1025, vec![Rule::F6])] {
        let along = |(axis, len)| Item::Array([vec![len], vec![1; axis]].concat(), vec![0; len]);
        let items = [1024, 1024, 1024, last].into_iter().enumerate().map(along);
        let index = Selector::Index(items.collect());
        assert_eq!(broken(index.select(&dense(&[1; 4]))), rules);
    }
}
