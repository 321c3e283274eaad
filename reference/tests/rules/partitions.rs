use crate::{broken, dense, padded_if, text};
use setitem_reference::Rule;

/// For each piece of a line in chunks of 3, 3 and 1: its chunk, its writes, and whether it covers the chunk.
type Pieces = Vec<(usize, Vec<(usize, usize)>, bool)>;

fn pieces(index: &str, padded: bool, value_len: usize) -> Pieces {
    let (x, index) = (dense(&[7]), padded_if(padded, index));
    let pieces = x.at(&index).split(&[vec![3, 3, 1]], &[value_len]);
    let flat = pieces.unwrap().into_iter().map(|(chunk, piece)| {
        let writes = piece.writes.iter().map(|(to, from)| (to[0], from[0]));
        (chunk[0], writes.collect(), piece.covers_chunk)
    });
    flat.collect()
}

#[test]
fn p1_only_a_chunk_with_a_selected_element_has_a_piece() {
    let ends = [(0, vec![(0, 1)], false), (2, vec![(0, 0)], true)];
    assert_eq!(pieces("::-6", false, 2), ends);
    assert_eq!(pieces("[6, 0, 7, -3]", true, 4), ends);
    assert_eq!(pieces("3:3", false, 1), []);
}

#[test]
fn p2_repeats_keep_their_order_and_cover_nothing_more() {
    let repeats = (1, vec![(1, 0), (0, 2), (1, 3)], false);
    let expected = [(0, vec![(0, 1)], false), repeats];
    assert_eq!(pieces("[4, 0, 3, 4]", false, 4), expected);
}

#[test]
fn p2_errors_come_before_any_piece() {
    let split = |index, sizes: &[usize]| {
        broken(dense(&[7]).at(&text(index)).split(&[sizes.to_vec()], &[2]))
    };
    assert_eq!(split(":2", &[3, 3]), [Rule::P1]);
    assert_eq!(split("[0, 7]", &[3, 4]), [Rule::F2]);
    assert_eq!(split(":3", &[3, 4]), [Rule::S6]);
}
