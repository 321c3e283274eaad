//! What calls cost, by the stand-in's counts. They are the table in docs/cuda.md, and the figures that tuning won.

use setitem::cuda::{Stream, testing};
use setitem::{DType, Index, Options, Reduction, Tensor, View, ViewMut, ix};

use crate::stand_in::{alone, count, counting};
use crate::{new_stream, upload};

fn zeros(stream: &Stream, shape: &[usize], dtype: DType) -> Tensor {
    Tensor::zeros(shape, dtype, stream.clone()).unwrap()
}

#[test]
#[ignore = "needs conformance/emulate-cuda"]
fn on_the_stand_in_calls_launch_allocate_and_wait_as_documented() {
    alone(&[], || {
        let stream = new_stream();
        let (x, one) = (
            zeros(&stream, &[8, 4, 16], DType::F16),
            zeros(&stream, &[], DType::F16),
        );
        let (entries, mask) = (upload(&stream, &[0i64; 4097]), upload(&stream, &[true; 8]));
        let many = View::from_cuda(&stream, &entries, &[4097]).unwrap();
        let (few, none) = (many.slice(&ix![1:]).unwrap(), many.slice(&ix![:0]).unwrap());
        let mask = View::from_cuda(&stream, &mask, &[8]).unwrap();
        let costs = |index: &Index| counting(&stream, || x.assign(index, &one).unwrap());
        // Launches, memsets, allocations and waits.
        assert_eq!(costs(&ix![::-1]), [1, 0, 0, 0]);
        assert_eq!(costs(&ix![&few, :, &few]), [1, 0, 0, 0]);
        assert_eq!(costs(&ix![&few, :0]), [1, 0, 0, 0]);
        assert_eq!(costs(&ix![&none]), [0, 0, 0, 0]);
        assert_eq!(costs(&ix![&many, :, &many]), [4, 1, 2, 0]);
        assert_eq!(costs(&ix![&mask]), [4, 0, 2, 2]);
        assert_eq!(costs(&ix![vec![0i64; 256]]), [2, 0, 1, 0]);
        // The driver may wait before it copies pageable memory.
        assert_eq!(costs(&ix![vec![0i64; 257]]), [1, 0, 1, 1]);
        assert_eq!(costs(&ix![&few].padded()), [1, 0, 0, 0]);
        assert_eq!(costs(&ix![&many].padded()), [2, 0, 1, 0]);
        // Repeats matter only where the value differs from one position to the next.
        let rows = zeros(&stream, &[4097, 1, 1], DType::F16);
        let costs = |index: &Index| counting(&stream, || x.assign(index, &rows).unwrap());
        assert_eq!(costs(&ix![&many]), [3, 2, 3, 0]);
        assert_eq!(costs(&ix![&many].padded()), [2, 1, 2, 0]);

        let (mut sums, one) = (upload(&stream, &[0.0f32; 8]), upload(&stream, &[1.0f32]));
        let mut x = ViewMut::from_cuda(&stream, &mut sums, &[8]).unwrap();
        let one = View::from_cuda(&stream, &one, &[]).unwrap();
        let mut adding = |index: &Index| {
            counting(&stream, || {
                x.accumulate(index, Reduction::Add, &one).unwrap()
            })
        };
        assert_eq!(adding(&ix![::-1]), [1, 0, 0, 0]);
        assert_eq!(adding(&ix![&many.slice(&ix![:256]).unwrap()]), [1, 0, 0, 0]);
        assert_eq!(adding(&ix![&few]), [4, 1, 4, 0]);
    });
}

#[test]
#[ignore = "needs conformance/emulate-cuda"]
fn on_the_stand_in_options_cost_no_launch_and_no_memory() {
    alone(&[], || {
        let stream = new_stream();
        let (mut cache, floats) = (
            upload(&stream, &[0i8; 96]),
            upload(&stream, &[1.0f32; 4096]),
        );
        let (slots, mask) = (upload(&stream, &[1u8; 4096]), upload(&stream, &[true; 8]));
        let mut cache = ViewMut::from_cuda(&stream, &mut cache, &[3, 4, 8]).unwrap();
        let slots = View::from_cuda(&stream, &slots, &[4096]).unwrap();
        let mask = View::from_cuda(&stream, &mask, &[8]).unwrap();
        let floats = View::from_cuda(&stream, &floats, &[4096, 1, 1]).unwrap();
        let literal = View::from_slice(&[2.0f32], &[]).unwrap().sent_to(&stream);
        let (few, some) = (
            slots.slice(&ix![:3]).unwrap(),
            floats.slice(&ix![:3]).unwrap(),
        );
        for (index, factor, reduces) in [
            (ix![:], &some, true),
            (ix![&few], &some, true),
            (ix![&slots], &floats, false),
        ] {
            let options = Options::new().mask(&mask).scale(factor).offset(&literal);
            let options = if reduces {
                options.reduce(Reduction::Add)
            } else {
                options
            };
            for value in [factor, &literal] {
                let costs = counting(&stream, || {
                    cache.assign_with(&index, value, options).unwrap()
                });
                assert_eq!(costs, [1, 0, 0, 0]);
            }
        }
    });
}

#[test]
#[ignore = "needs conformance/emulate-cuda"]
fn on_the_stand_in_accumulation_waits_for_few_loads_and_wastes_few_sectors() {
    const TERMS: usize = 1 << 17;
    alone(&[], || {
        let (stream, mut rng) = (new_stream(), fastrand::Rng::with_seed(0));
        let mut missed = Vec::new();
        // A histogram, a sparse gradient, one id many times, and what needs no order.
        for (dtype, bins, used, row, most_loads) in [
            (DType::F32, 256, 256, 1, 40),
            (DType::F32, 1 << 20, 1 << 20, 1, 40),
            (DType::BF16, 100, 1, 8, TERMS as u64 / 100),
            (DType::I32, 256, 1, 1, 10),
        ] {
            let ids = upload(
                &stream,
                &Vec::from_iter((0..TERMS).map(|_| rng.usize(..used))),
            );
            let ids = View::from_cuda(&stream, &ids, &[TERMS]).unwrap();
            let [x, terms] = [bins, TERMS].map(|len| zeros(&stream, &[len, row], dtype));
            counting(&stream, || {
                x.accumulate(&ix![&ids], Reduction::Add, &terms).unwrap()
            });
            let loads = count("dependent loads");
            let waste = count("block sectors") as f64 / count("needed sectors") as f64;
            if loads > most_loads || waste >= 6.0 {
                missed.push((dtype, bins, loads, waste));
            }
        }
        assert!(missed.is_empty(), "{missed:?}");
    });
}

#[test]
#[ignore = "needs conformance/emulate-cuda"]
fn on_the_stand_in_permuted_values_waste_few_sectors() {
    use DType::*;
    alone(&[], || {
        let stream = new_stream();
        for (to, from, channels) in [
            (F16, F32, 1),
            (F32, U8, 1),
            (F32, F64, 1),
            (U8, U8, 3),
            (F32, F32, 3),
        ] {
            let x = zeros(&stream, &[64, 1408, channels], to);
            let value = zeros(&stream, &[1408, 64, channels], from)
                .permute(&[1, 0, 2])
                .unwrap();
            let scale = zeros(&stream, &[64, 1, 1], F32);
            // The general kernel's tiles are of single elements, not of pixels.
            let scaled = (channels == 1).then(|| Options::new().scale(&scale));
            for options in [Options::new()].into_iter().chain(scaled) {
                testing::force_large(true, || {
                    counting(&stream, || {
                        x.assign_with(&ix![...], &value, options).unwrap()
                    })
                });
                let ratio = |above, below| count(above) as f64 / count(below) as f64;
                let found = [
                    ratio("warp sectors", "requests"),
                    ratio("block sectors", "needed sectors"),
                ];
                assert!(
                    found[0] <= 16.0 && found[1] <= 1.25,
                    "{channels} of {from} to {to}: {found:?}"
                );
            }
        }
    });
}

#[test]
#[ignore = "needs conformance/emulate-cuda"]
fn on_the_stand_in_a_thread_shares_its_setting_up_among_packs() {
    alone(&[], || {
        let stream = new_stream();
        let [x, value] = [(); 2].map(|()| zeros(&stream, &[16, 4096], DType::U8));
        testing::force_large(true, || {
            counting(&stream, || x.assign(&ix![:, ::-1], &value).unwrap())
        });
        let per_pack = count("instructions") / (16 * 4096 / 16 / 32);
        assert!(per_pack <= 64, "{per_pack}");
    });
}
