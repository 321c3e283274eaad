//! Every kernel against a loop over single elements, under every setting, at every tail length.
//!
//! Whole buffers are compared, so stray writes show. Each buffer touches a page that faults, so
//! stray reads do too.

mod checker;
mod pipelines;
pub(super) mod streams;
mod updates;

use self::checker::{Case, Checker, Op, copy};
use crate::DType::*;
use crate::backend::cpu::isa::InstructionSet;
use crate::backend::cpu::steering::{Kernel, Settings};

#[test]
fn runs_and_fills_at_every_length_and_misalignment() {
    let mut checker = Checker::new();
    for &set in InstructionSet::available() {
        for (eager, stream) in [(false, false), (true, false), (true, true)] {
            let settings = Settings::default()
                .eager_vectors(eager)
                .eager_streaming(stream)
                .force(set)
                .unwrap();
            for (width, src) in [(1, 1), (1, 0), (2, 0), (4, 0), (8, 0), (16, 0)] {
                // Only longer copies align their stores.
                let longest = if src == 1 { 330 } else { 200 / width };
                for (length, margin) in
                    (1..=longest).flat_map(|length| (0..64).map(move |margin| (length, margin)))
                {
                    checker.check_under(
                        &Case {
                            margin,
                            ..copy(width, &[(length, 1, src)])
                        },
                        settings,
                        true,
                    );
                }
            }
        }
    }
    checker.assert_ran(&[
        Kernel::Small,
        Kernel::Items,
        Kernel::Run,
        Kernel::Fill,
        Kernel::Stream,
    ]);
}

#[test]
fn long_runs_in_two_streams() {
    let mut checker = Checker::new();
    for (width, len) in [(1, 256 << 10), (4, 70_001)] {
        checker.check(&copy(width, &[(2, len as isize + 1, 1), (len, 1, 0)]));
    }
    for bytes in [16 << 10, (16 << 10) + 97, 25_000] {
        let margin = bytes % 61;
        for (width, dst, src) in [
            (1, 1, 1),
            (1, 1, 0),
            (4, 1, 0),
            (1, 4, 0),
            (1, 3, 1),
            (4, 2, 1),
        ] {
            let len = bytes / width / dst as usize + 30;
            checker.check(&Case {
                margin,
                ..copy(width, &[(2, len as isize * dst + 1, src), (len, dst, src)])
            });
        }
        checker.check(&copy(1, &[(bytes / 3, 3, 1), (3, 1, 0)]));
        let streamed = Case {
            margin,
            ..copy(1, &[(bytes + 200, 1, 1)])
        };
        checker.check_under(&streamed, Settings::default().eager_streaming(true), true);
        for (from, to) in [(F32, F16), (F32, BF16), (F16, F32), (F32, U8)] {
            let run = copy(to.size(), &[(bytes / 2 + 21, 1, 1)]);
            checker.check(&Case {
                op: Op::Cast { from, to },
                ..run
            });
        }
        let op = Op::Cast { from: U8, to: F32 };
        checker.check(&Case {
            op,
            ..copy(4, &[(3, bytes as isize, 1), (bytes, 1, 3)])
        });
    }
    for rows in [64, 65, 131] {
        checker.check(&copy(1, &[(rows, 1031, 1029), (1027, 1, 1)]));
        checker.check(&copy(2, &[(rows, 520, 0), (513, 1, 1)]));
        checker.check(&copy(4, &[(rows, 13, 1), (12, 1, 0)]));
        checker.check(&copy(2, &[(rows, 77, -1), (70, 1, 0)]));
    }
}

#[test]
fn short_inner_axes_at_every_length() {
    let mut checker = Checker::new();
    for width in [1, 2, 3, 4, 8] {
        let longest = 400 / width + 4;
        for (dst, src) in [
            (1, -1),
            (2, 1),
            (3, 0),
            (4, -1),
            (1, 2),
            (1, -3),
            (1, 7),
            (5, 2),
        ] {
            checker.sweep(longest, |n| {
                copy(width, &[(2, dst * 410, src * 405), (n, dst, src)])
            });
        }
        for channels in 2..=5 {
            let c = channels as isize;
            for (pixel, channel) in [(-c, 1), (c, -1), (1, 220), (1, 0), (0, 1), (c + 1, 1)] {
                checker.sweep(longest / 2, |n| {
                    copy(width, &[(n, c, pixel), (channels, 1, channel)])
                });
            }
            checker.sweep(longest / 2, |n| {
                copy(width, &[(n, c + 1, c), (channels, 1, -1)])
            });
            checker.sweep(longest, |n| {
                copy(width, &[(channels, n as isize, 1), (n, 1, c)])
            });
        }
    }
    for &set in InstructionSet::available() {
        let settings = Settings::default().eager_vectors(true).small_tiles(true);
        let planes = copy(1, &[(1500, 3, 1), (3, 1, 1500)]);
        checker.check_under(&planes, settings.force(set).unwrap(), true);
    }
    checker.assert_ran(&[
        Kernel::Reverse,
        Kernel::Pattern,
        Kernel::Channels,
        Kernel::Masked,
        Kernel::Shuffle,
        Kernel::Blend,
        Kernel::Tiled,
        Kernel::Threaded,
    ]);
}

#[test]
fn transposes_at_every_size() {
    let mut checker = Checker::new();
    for width in [1, 2, 3, 4, 8, 16] {
        // Pixels of three bytes go 32 at a time.
        let line = if width == 3 { 32 } else { 64 / width };
        let most = line + 5;
        for (other, flip) in [(line / 2, 1), (line + 3, -1)] {
            checker.sweep(most, |n| {
                copy(width, &[(n, other as isize, flip), (other, 1, n as isize)])
            });
            checker.sweep(most, |n| {
                copy(
                    width,
                    &[(other, n as isize + 1, 1), (n, 1, flip * other as isize)],
                )
            });
        }
        checker.check(&copy(width, &[(150, 131, 1), (131, 1, 150)]));
    }
    checker.assert_ran(&[Kernel::Transpose, Kernel::Permute, Kernel::Tiled]);
}

/// Dense strides for `extents`, whose axes lie in memory in `order`, innermost first.
fn strides(extents: &[usize], order: &[usize], innermost: isize) -> Vec<isize> {
    let (mut strides, mut whole) = (vec![0; extents.len()], innermost);
    for &axis in order {
        strides[axis] = whole;
        whole *= extents[axis] as isize;
    }
    strides
}

#[test]
fn permutations_of_many_short_axes() {
    let mut checker = Checker::new();
    for _ in 0..250 {
        let rng = &mut checker.rng;
        let mut extents = vec![];
        while extents.iter().product::<usize>() < 400 {
            let longest = [4, 4, 10, 20, 300][rng.usize(..5)];
            extents.push(rng.usize(2..longest.min(4000 / extents.iter().product::<usize>())));
        }
        let mut order = Vec::from_iter(0..extents.len());
        let mut side = || {
            rng.shuffle(&mut order);
            strides(&extents, &order, [1, 1, 1, 2, 3][rng.usize(..5)])
        };
        let (dst, src) = (side(), side());
        let axis = |i| {
            (
                extents[i],
                dst[i],
                src[i] * [1, 1, 1, 1, 1, -1, -1, 0][rng.usize(..8)],
            )
        };
        let axes = Vec::from_iter((0..extents.len()).map(axis));
        let case = copy([1, 1, 2, 3, 4, 8][rng.usize(..6)], &axes);
        checker.check(&case);
    }
    checker.assert_ran(&[
        Kernel::Grouped,
        Kernel::Listed,
        Kernel::Permute,
        Kernel::Blend,
        Kernel::Masked,
    ]);
}

/// A tile or a thread's part of such a destination has gaps, but they hold no value yet. The checker sees to the rest.
#[test]
fn parts_of_a_dense_destination_are_not_blended() {
    let mut checker = Checker::new();
    for (width, channels) in [(1, 3), (1, 7), (2, 5), (4, 3)] {
        for settings in Settings::all()
            .into_iter()
            .filter(|settings| settings.eager_vectors)
        {
            let axes = [(200, channels as isize, 1), (channels, 1, 4096)];
            let op = Op::Cast {
                from: F64,
                to: [U8, U16, U32][width / 2],
            };
            checker.check_under(&copy(width, &axes), settings, true);
            checker.check_under(
                &Case {
                    op,
                    ..copy(width, &axes)
                },
                settings,
                true,
            );
        }
    }
    checker.assert_ran(&[Kernel::Tiled, Kernel::Threaded, Kernel::Buffered]);
}

#[test]
fn transposes_stream_whole_lines_once() {
    let mut checker = Checker::new();
    for &set in InstructionSet::available() {
        let settings = Settings::default()
            .eager_vectors(true)
            .eager_streaming(true)
            .force(set)
            .unwrap();
        for width in [1, 2, 4, 8] {
            for (rows, lines, margin) in [
                (32, 3, 0),
                (19, 3, 0),
                (32, 17, 8),
                (48, 20, 48),
                (16, 17, 1),
            ] {
                let columns = lines * 64 / width;
                let case = Case {
                    margin,
                    ..copy(
                        width,
                        &[(rows, columns as isize, 1), (columns, 1, rows as isize)],
                    )
                };
                checker.check_under(&case, settings.small_tiles(true), true);
                let ran = checker.check_under(&case, settings, true);
                let streams = set != InstructionSet::Portable && rows != 19;
                assert!(
                    ran.contains(&Kernel::Stream) || !streams || margin != 0,
                    "{case:?} by {ran:?}"
                );
            }
        }
    }
}

#[test]
fn transposes_pass_through_a_buffer_where_strides_crowd_the_cache() {
    let mut checker = Checker::new();
    let settings = Settings::default();
    for (width, pitch, stride, is_staged) in [
        (1, 411, 2047, true),
        (2, 411, -2048, true),
        (4, 1024, 1024, true),
        (4, 1000, 1024, false),
        (1, 411, 1900, false),
    ] {
        for (rows, columns, margin) in [(513, 257, 0), (527, 400, 48), (768, 384, 5)] {
            let rows = rows / width + 1;
            let case = Case {
                margin,
                ..copy(width, &[(rows, pitch, 1), (columns, 1, stride)])
            };
            let ran = checker.check_under(&case, settings, true);
            assert_eq!(ran.contains(&Kernel::Buffered), is_staged, "{case:?}");
        }
    }
}

#[test]
fn reversals_in_place_at_every_length() {
    let mut checker = Checker::new();
    for width in [1, 2, 4, 8] {
        for (rows, direction) in [(1, 1), (3, 1), (3, -1)] {
            checker.sweep(270 / width, |n| {
                let pitch = n as isize + 2;
                let last_row = (rows - 1) * pitch * isize::from(direction < 0);
                Case {
                    within: Some((last_row + n as isize - 1) * width as isize),
                    ..copy(
                        width,
                        &[(rows as usize, pitch, direction * pitch), (n, 1, -1)],
                    )
                }
            });
        }
    }
    checker.assert_ran(&[Kernel::OverlapReverse]);
}

/// Some view of a dense tensor of these extents: stepped, flipped, padded and perhaps permuted.
fn random_strides(rng: &mut fastrand::Rng, extents: &[usize], permute: bool) -> Vec<isize> {
    let mut order: Vec<_> = (0..extents.len()).rev().collect();
    if permute {
        rng.shuffle(&mut order);
    }
    let (mut strides, mut whole) = (vec![0; extents.len()], 1);
    for axis in order {
        let step = [1, 1, 1, 1, -1, -1, 2, -2][rng.usize(..8)];
        strides[axis] = whole * step;
        whole *= extents[axis] as isize * isize::abs(step) + isize::from(rng.u8(..5) == 0);
    }
    strides
}

fn random_case(rng: &mut fastrand::Rng) -> Case {
    let mut extents: Vec<_> = (0..rng.usize(..4)).map(|_| rng.usize(1..5)).collect();
    for len in extents.iter_mut().take(rng.usize(1..3)) {
        *len = rng.usize(1..36);
    }
    rng.shuffle(&mut extents);
    let permute = rng.bool();
    let (dst, src) = (
        random_strides(rng, &extents, false),
        random_strides(rng, &extents, permute),
    );
    let axes: Vec<_> = (0..extents.len())
        .map(|i| (extents[i], dst[i], src[i] * isize::from(rng.u8(..8) > 0)))
        .collect();
    copy([1, 1, 2, 3, 4, 8, 16][rng.usize(..7)], &axes)
}

#[test]
fn random_layouts() {
    let mut checker = Checker::new();
    for _ in 0..3000 {
        let case = random_case(&mut checker.rng);
        checker.check(&case);
    }
}

#[test]
fn casts_at_every_length_and_in_any_layout() {
    let dtypes = [
        Bool, I8, I16, I32, I64, U8, U16, U32, U64, F8E4M3, F8E5M2, F16, BF16, F32, F64, Complex64,
        Complex128,
    ];
    let mut checker = Checker::new();
    for (from, to) in dtypes
        .into_iter()
        .flat_map(|from| dtypes.map(|to| (from, to)))
    {
        let cast = |case| Case {
            op: Op::Cast { from, to },
            width: to.size(),
            ..case
        };
        checker.sweep(36, |n| cast(copy(0, &[(n, 1, 1)])));
        checker.check(&cast(copy(0, &[(2, 400, 301), (300, 1, 1)])));
        for _ in 0..4 {
            let case = random_case(&mut checker.rng);
            checker.check(&cast(case));
        }
    }
    for (from, to) in [(U8, F32), (U16, F32), (F32, U8), (F64, F16)] {
        for channels in 1..=4 {
            let cast = |axes: &[_]| Case {
                op: Op::Cast { from, to },
                ..copy(to.size(), axes)
            };
            let c = channels as isize;
            checker.sweep(70, |n| cast(&[(channels, n as isize, 1), (n, 1, c)]));
            checker.sweep(70, |n| cast(&[(n, c, 1), (channels, 1, 80)]));
            checker.sweep(40, |n| cast(&[(n, c, -c), (channels, 1, 1)]));
        }
    }
    checker.assert_ran(&[Kernel::Cast, Kernel::Buffered, Kernel::Tiled]);
}

#[test]
fn random_overlaps() {
    let mut checker = Checker::new();
    for _ in 0..4000 {
        let mut case = random_case(&mut checker.rng);
        let rng = &mut checker.rng;
        let (kind, mut gap) = (rng.u8(..4), 0);
        for (len, dst, src) in &mut case.axes {
            if kind > 1 && rng.bool() {
                gap += (*len as isize - 1) * *dst;
                *src = -*dst;
            } else if kind > 0 || rng.bool() {
                *src = *dst;
            }
        }
        let shift = if kind == 3 { 0 } else { rng.isize(-9..10) };
        if rng.u8(..8) == 0 {
            let (from, to) = [(Bool, Bool), (U8, I16), (I16, U8)][rng.usize(..3)];
            (case.width, case.op) = (to.size(), Op::Cast { from, to });
        }
        case.within = Some((gap + shift) * case.width as isize + isize::from(rng.u8(..16) == 0));
        checker.check(&case);
    }
    checker.assert_ran(&[
        Kernel::OverlapOrdered,
        Kernel::OverlapSwap,
        Kernel::OverlapTemporary,
    ]);
}

#[test]
fn overlap_needs_no_temporary_where_an_order_exists() {
    let mut checker = Checker::new();
    let n = 20_000;
    let cases: [(&[_], isize); 8] = [
        (&[(n, 1, 1)], 1),
        (&[(n, 1, 1)], -1),
        (&[(n, 1, -1)], n as isize - 1),
        (&[(n, 1, 2)], 0),
        (&[(n, 1, 3)], -(n as isize)),
        (&[(n, 3, 1)], n as isize),
        (&[(201, 200, -200), (200, 1, -1)], 201 * 200 - 1),
        (&[(200, 200, 0), (200, 1, 1)], 77 * 200),
    ];
    for (axes, gap) in cases {
        let case = Case {
            within: Some(4 * gap),
            ..copy(4, axes)
        };
        let ran = checker.check_under(&case, Settings::default(), true);
        assert!(!ran.contains(&Kernel::OverlapTemporary), "{case:?}");
    }
}

#[test]
fn blends_on_several_threads_lose_no_write() {
    let mut checker = Checker::new();
    let settings = Settings::default().eager_vectors(true).eager_threads(true);
    for _ in 0..300 {
        checker.check_under(&copy(1, &[(100, 3, 1)]), settings, true);
        checker.check_under(&copy(1, &[(2, 32, 17), (16, 2, 1)]), settings, true);
    }
}
