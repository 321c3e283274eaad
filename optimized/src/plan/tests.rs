//! What a plan promises beyond a right result: few loops, and no temporary that is not needed.

use super::{
    Axis, Direction, EntryRange, IndexArrays, Indexing, Lookup, Modifiers, Overlap, Plan, SumPlan,
};
use crate::layout::memory::Memory;
use crate::layout::raw::RawView;
use crate::{DType, Place};

/// No test reads or writes through these addresses.
const BASE: usize = 1 << 20;

/// Elements of two bytes in a buffer of 1,000.
fn view(shape: &[usize], strides: &[isize], offset: usize) -> RawView {
    let memory = Memory::borrowed(std::ptr::without_provenance_mut(BASE), 2000, Place::Cpu);
    RawView::inside(memory, DType::U16, shape, strides, offset).unwrap()
}

/// Each side is its strides and its offset.
fn plan(shape: &[usize], dst: (&[isize], usize), src: (&[isize], usize)) -> Plan {
    let (to, from) = (view(shape, dst.0, dst.1), view(shape, src.0, src.1));
    Plan::new(&to.aliased(), &from.aliased())
}

fn loops(axes: &[Axis]) -> Vec<(usize, isize, isize)> {
    axes.iter()
        .map(|axis| (axis.len, axis.dst, axis.src))
        .collect()
}

#[test]
fn axes_are_dropped_turned_sorted_and_merged() {
    let plan = plan(&[4, 1, 2, 3], (&[-1, 7, 20, 4], 3), (&[-2, 9, 0, 8], 6));
    assert_eq!(loops(&plan.axes), [(2, 40, 0), (12, 2, 4)]);
    assert_eq!(
        (plan.dst.addr(), plan.src.addr(), plan.len()),
        (BASE, BASE, 24)
    );
}

#[test]
fn only_a_loose_bool_or_another_dtype_is_converted() {
    let of = |dtype| RawView {
        dtype,
        ..view(&[], &[], 0)
    };
    let converts = |to, from: &RawView| Plan::new(&of(to), from).converts;
    let mut flag = of(DType::Bool);
    assert!(!converts(DType::U16, &of(DType::U16)) && !converts(DType::Bool, &flag));
    assert!(!converts(DType::I16, &of(DType::U16)) && converts(DType::F16, &of(DType::U16)));
    flag.memory = flag.memory.with_loose_bools();
    assert!(converts(DType::Bool, &flag));
}

#[test]
fn gaps_and_aliasing_come_from_both_views() {
    let (whole, shared) = (view(&[2], &[2], 0), view(&[2], &[2], 0).aliased());
    let part = view(&[2], &[2], 0).borrowing_only_elements();
    let permissions = |dst, src| {
        let plan = Plan::new(dst, src);
        (plan.owns_dst_gaps, plan.owns_src_gaps)
    };
    assert_eq!(
        [permissions(&whole, &part), permissions(&part, &whole)],
        [(true, false), (false, true)]
    );
    assert_eq!(permissions(&shared, &shared), (false, true));
    let elsewhere = |view: &RawView| {
        let mut other = *view;
        other.memory.buffer = view.memory.buffer.wrapping_sub(2);
        other
    };
    let aliases = |dst: &RawView, src: &RawView| Plan::new(dst, src).may_alias;
    assert_eq!(
        [
            aliases(&shared, &elsewhere(&shared)),
            aliases(&whole, &elsewhere(&shared)),
            aliases(&shared, &elsewhere(&whole)),
            aliases(&whole, &whole)
        ],
        [true, false, false, true]
    );
}

#[test]
fn overlap_is_classified() {
    let rows: &[isize] = &[10, 1];
    let overlap = |dst, src| plan(&[3, 4], dst, src).overlap();
    assert_eq!(overlap((rows, 0), (rows, 24)), Overlap::None);
    // Other columns of the same rows, on either side and in either direction.
    for src in [(rows, 4), (rows, 6), (&[-10, -1], 27)] {
        assert_eq!(overlap((rows, 0), src), Overlap::None, "{src:?}");
    }
    assert_eq!(overlap((rows, 0), (rows, 3)), Overlap::Shift(6));
    assert_eq!(overlap((rows, 0), (rows, 7)), Overlap::Shift(14));
    assert_eq!(overlap((rows, 10), (rows, 0)), Overlap::Shift(-20));
    assert_eq!(overlap((rows, 0), (&[10, 0], 0)), Overlap::Other);
}

#[test]
fn a_temporary_holds_the_source_once() {
    let plan = plan(&[3, 5, 4], (&[40, 8, 1], 0), (&[-9, 0, 2], 18));
    assert_eq!(plan.source_bytes(), 24);
    let [save, store] = plan.through(std::ptr::without_provenance_mut(2 * BASE));
    assert_eq!(loops(&save.axes), [(3, 8, -18), (4, 2, 4)]);
    assert_eq!(loops(&store.axes), [(3, 80, 8), (5, 16, 0), (4, 2, 2)]);
    assert_eq!([save.dst.addr(), store.src.addr()], [2 * BASE; 2]);
    assert!(!save.may_alias && !store.may_alias && !save.owns_dst_gaps);

    let [_, store] = Plan {
        owns_src_gaps: false,
        ..plan
    }
    .through(std::ptr::null_mut());
    assert!(store.owns_src_gaps);
}

#[test]
fn a_temporary_has_the_dtype_of_the_source() {
    let narrowing = Plan {
        converts: true,
        dst_type: DType::U8,
        dst_width: 1,
        ..plan(&[4], (&[1], 0), (&[1], 1))
    };
    assert_eq!(narrowing.overlap(), Overlap::Other);
    let [save, store] = narrowing.through(std::ptr::null_mut());
    assert_eq!(
        [
            (save.converts, save.dst_width),
            (store.converts, store.dst_width)
        ],
        [(false, 2), (true, 1)]
    );
}

#[test]
fn summed_axes_run_forwards_and_merge() {
    let sum = SumPlan::new(
        &view(&[5, 1, 1], &[1, 1, 1], 0),
        &view(&[3, 5, 1, 2], &[1, 10, 77, -3], 3),
    );
    assert_eq!(
        (loops(&sum.kept.axes), loops(&sum.summed)),
        (vec![(5, 2, 20)], vec![(6, 0, 2)])
    );
    assert_eq!(sum.kept.src.addr(), BASE);
}

const INTEGERS: Lookup = Lookup::Integers {
    extent: 9,
    stride: 2,
    range: EntryRange::Checked,
};

/// A scatter at the positions of one array. Strides count elements.
fn indexed(shape: &[usize], of_value: &[isize], of_array: &[isize], lookup: Lookup) -> Plan {
    let (dst, src) = (
        view(shape, &vec![0; shape.len()], 0),
        view(shape, of_value, 0),
    );
    let index = IndexArrays {
        arrays: &[(lookup, view(shape, of_array, 0))],
        axes: 0..shape.len(),
        indexing: Indexing {
            direction: Direction::Scatter,
            position_axes: 0,
            reach: 18,
            alignment: 2,
            drops_overwritten: false,
        },
    };
    let mut plan = Plan::of_one_element(&dst, &src);
    plan.fill_in(&dst, &src, &Modifiers::NONE, Some(&index));
    plan
}

#[test]
fn index_axes_merge_where_every_array_continues() {
    let merged = indexed(&[2, 1, 3], &[3, 5, 1], &[12, 7, 4], INTEGERS);
    assert_eq!(loops(&merged.axes), [(6, 0, 2)]);
    assert_eq!(merged.operands[0].strides[..], [8]);
    for apart in [
        indexed(&[2, 3], &[3, 1], &[0, 4], INTEGERS),
        indexed(&[2, 3], &[0, 1], &[12, 4], INTEGERS),
    ] {
        assert_eq!((apart.position_axes(), apart.positions()), (2, 6));
    }
}

#[test]
fn positions_may_repeat_unless_a_mask_covers_them_all() {
    assert!(indexed(&[3], &[1], &[4], INTEGERS).may_repeat());
    assert!(indexed(&[2, 3], &[3, 1], &[0, 4], Lookup::Offsets).may_repeat());
    assert!(!indexed(&[3], &[1], &[4], Lookup::Offsets).may_repeat());
    assert!(!indexed(&[1], &[1], &[4], INTEGERS).may_repeat());
}
