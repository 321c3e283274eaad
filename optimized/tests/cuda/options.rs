//! A mask, a scale, an offset and a reduction in any combination, against the host's back end.

use std::collections::BTreeMap;

use fastrand::Rng;
use setitem::cuda::cudarc::driver::CudaSlice;
use setitem::cuda::{Stream, testing};
use setitem::{DType, Device, Dyn, Factor, Index, Options, Reduction, Result, View, ViewMut, ix};

use crate::{capture, download, new_stream, upload};

/// Elements with any strides, in bytes that end with the last of them.
#[derive(Debug)]
struct Array {
    dtype: DType,
    shape: Vec<usize>,
    strides: Vec<isize>,
    offset: usize,
    /// The bytes before the first whole element, on the device.
    skew: usize,
    /// Whether a call on the device takes it from the host.
    is_sent: bool,
}

impl Array {
    fn draw(rng: &mut Rng, dtype: DType, shape: &[usize]) -> Self {
        let is_odd = rng.u8(..3) == 0;
        let mut order = Vec::from_iter((0..shape.len()).rev());
        if is_odd && rng.bool() {
            rng.shuffle(&mut order);
        }
        let (mut strides, mut len) = (vec![0; shape.len()], 1);
        let mut offset = if is_odd { rng.usize(..3) } else { 0 };
        for axis in order {
            let stride = len * if is_odd && rng.u8(..5) == 0 { 2 } else { 1 };
            strides[axis] = stride as isize;
            if is_odd && rng.u8(..4) == 0 {
                strides[axis] *= -1;
                offset += stride * (shape[axis] - 1);
            }
            len = stride * shape[axis];
        }
        Self {
            dtype,
            shape: shape.into(),
            strides,
            offset,
            skew: usize::from(is_odd && rng.u8(..4) == 0),
            is_sent: rng.u8(..12) == 0,
        }
    }

    /// One that broadcasts to `shape`.
    fn draw_within(rng: &mut Rng, dtype: DType, shape: &[usize]) -> Self {
        let kept = [0, 1, 2, 3][rng.usize(..4)];
        let shape = Vec::from_iter(
            shape
                .iter()
                .map(|&n| if rng.u8(..3) < kept { n } else { 1 }),
        );
        let mut array = Self::draw(rng, dtype, &shape);
        array.is_sent |= kept == 0 && rng.bool();
        array
    }

    /// Random bits would mostly give infinity, or hide all but the largest term. So most are of one size.
    fn contents(&self, rng: &mut Rng) -> Vec<u8> {
        let axes = self.shape.iter().zip(&self.strides);
        let reach: isize = axes
            .map(|(&n, &stride)| (n as isize - 1) * stride.max(0))
            .sum();
        let mut bytes = vec![0; (self.offset + reach as usize + 1) * self.dtype.size()];
        rng.fill(&mut bytes);
        if self.dtype == DType::Bool {
            bytes.iter_mut().for_each(|byte| *byte %= 3);
        } else if rng.u8(..4) > 0 {
            for element in bytes.chunks_mut(self.dtype.size()) {
                let top = element.last_mut().unwrap();
                *top = (*top & 0x80) | (0x3f + *top % 2);
            }
        }
        bytes
    }

    fn on_host<'a>(&self, bytes: &'a [u8]) -> View<'a, Dyn> {
        View::from_bytes_with_strides(bytes, self.dtype, &self.shape, &self.strides, self.offset)
            .unwrap()
    }

    fn upload(&self, stream: &Stream, bytes: &[u8]) -> CudaSlice<u8> {
        upload(stream, &[&vec![0; self.skew], bytes].concat())
    }

    fn first(&self, slice: &CudaSlice<u8>) -> u64 {
        crate::address(slice) + (self.skew + self.offset * self.dtype.size()) as u64
    }
}

#[derive(Debug)]
struct Case {
    /// The value, the mask, the scale and the offset.
    inputs: [Option<Array>; 4],
    numbers: [Option<f64>; 2],
    reduction: Option<Reduction>,
    dst: Array,
    entries: Vec<Vec<i64>>,
    index_mask: Option<Vec<bool>>,
    sliced_axes: usize,
    is_padded: bool,
    gathers: bool,
}

impl Case {
    fn draw(rng: &mut Rng) -> Self {
        use DType::*;
        use Reduction::*;
        let narrow = [Bool, I8, U8, I16, U16, F8E4M3, F8E5M2, F16, BF16, F32, F32];
        let wide = [I32, U32, I64, U64, F64, F64, Complex64, Complex128];
        let dtype = |rng: &mut Rng| match rng.u8(..3) {
            0 => wide[rng.usize(..wide.len())],
            _ => narrow[rng.usize(..narrow.len())],
        };
        let to = dtype(rng);
        let from = if rng.u8(..3) == 0 { to } else { dtype(rng) };
        let extent = |rng: &mut Rng| [rng.usize(1..6), 4 * rng.usize(1..10)][rng.usize(..2)];
        let mut shape = Vec::from_iter((0..rng.usize(1..4)).map(|_| extent(rng)));
        while shape.iter().product::<usize>() > 1500 {
            shape.remove(0);
        }

        // The shape of the selection.
        let mut target = shape.clone();
        let (mut entries, mut index_mask, is_padded) = (vec![], None, rng.u8(..3) == 0);
        let sliced_axes = rng.usize(..shape.len());
        let indexed = match rng.u8(..8) {
            0..3 => 0,
            _ => rng.usize(1..=shape.len() - sliced_axes),
        };
        if indexed > 0 {
            let extents: Vec<_> = target.drain(sliced_axes..sliced_axes + indexed).collect();
            let most = (3000 / target.iter().product::<usize>()).clamp(3, 600);
            let most = if rng.u8(..3) == 0 { most } else { most.min(12) };
            let mut count = rng.usize(1..most);
            for (axis, &extent) in extents.iter().enumerate() {
                if axis == 0 && rng.u8(..5) == 0 {
                    let mask = Vec::from_iter((0..extent).map(|at| at == 0 || rng.bool()));
                    let trues = mask.iter().filter(|&&set| set).count();
                    count = if trues > 1 || indexed == 1 {
                        trues
                    } else {
                        count
                    };
                    index_mask = Some(mask);
                    continue;
                }
                let extent = extent as i64;
                let range = if is_padded {
                    -1..extent + 1
                } else {
                    -extent..extent
                };
                entries.push((0..count).map(|_| rng.i64(range.clone())).collect());
            }
            target.insert(sliced_axes, count);
        }

        let gathers = indexed > 0 && rng.u8(..3) == 0;
        let value = match gathers {
            true => Array::draw(rng, from, &shape),
            false if rng.u8(..3) == 0 => Array::draw_within(rng, from, &target),
            false => Array::draw(rng, from, &target),
        };
        let mask = (rng.u8(..5) < 2).then(|| Array::draw_within(rng, Bool, &target));
        let is_real = |dtype| !matches!(dtype, Complex64 | Complex128);
        let scales = is_real(to) && is_real(from) && rng.u8(..3) > 0;
        let mut factor = || match rng.u8(..4) {
            _ if !scales => (None, None),
            0 => (None, None),
            1 => (None, Some([0.1, -3.0, 0.0][rng.usize(..3)])),
            _ => {
                let dtype = [F32, F32, F64, F16, BF16, F8E4M3, F8E5M2][rng.usize(..7)];
                (Some(Array::draw_within(rng, dtype, &target)), None)
            }
        };
        let (scale, offset) = (factor(), factor());
        let reduction = match to {
            _ if rng.bool() => None,
            F8E4M3 | F8E5M2 => None,
            Complex64 | Complex128 => Some(Add),
            _ => Some([Add, Add, Multiply, Minimum, Maximum][rng.usize(..5)]),
        };
        Self {
            inputs: [Some(value), mask, scale.0, offset.0],
            numbers: [scale.1, offset.1],
            reduction,
            dst: Array::draw(rng, to, if gathers { &target } else { &shape }),
            entries,
            index_mask,
            sliced_axes,
            is_padded,
            gathers,
        }
    }

    fn run<D: Device>(
        &self,
        mut dst: ViewMut<'_, Dyn, D>,
        inputs: [Option<View<'_, Dyn, D>>; 4],
    ) -> Result<()> {
        let mut index = Index::new();
        for _ in 0..self.sliced_axes {
            index.push_slice(None, None, None);
        }
        if let Some(mask) = &self.index_mask {
            index.push(mask);
        }
        for entries in &self.entries {
            index.push(entries);
        }
        let index = if self.is_padded {
            index.padded()
        } else {
            index
        };
        let [value, mask, scale, offset] = &inputs;
        let mut options = Options::new();
        if let Some(mask) = mask {
            options = options.mask(mask);
        }
        if let Some(scale) = scale
            .as_ref()
            .map(Factor::from)
            .or(self.numbers[0].map(Factor::from))
        {
            options = options.scale(scale);
        }
        if let Some(offset) = offset
            .as_ref()
            .map(Factor::from)
            .or(self.numbers[1].map(Factor::from))
        {
            options = options.offset(offset);
        }
        if let Some(reduction) = self.reduction {
            options = options.reduce(reduction);
        }
        let value = value.as_ref().unwrap();
        match self.gathers {
            true => value.gather_with(&index, &mut dst, options),
            false => dst.assign_with(&index, value, options),
        }
    }

    fn check(&self, stream: &Stream, rng: &mut Rng) {
        let Array {
            dtype,
            shape,
            strides,
            offset,
            skew,
            ..
        } = &self.dst;
        let mut expected = self.dst.contents(rng);
        let dst = self.dst.upload(stream, &expected);
        let inputs = self.inputs.each_ref().map(|array| {
            let array = array.as_ref()?;
            let bytes = array.contents(rng);
            Some((array, array.upload(stream, &bytes), bytes))
        });
        let inputs = inputs.each_ref().map(Option::as_ref);

        let on_host =
            ViewMut::from_bytes_with_strides(&mut expected, *dtype, shape, strides, *offset);
        let host_inputs = inputs.map(|input| input.map(|(array, _, bytes)| array.on_host(bytes)));
        self.run(on_host.unwrap(), host_inputs).unwrap();
        // SAFETY: each layout lies inside its slice, which outlives the work.
        unsafe {
            let on_device =
                ViewMut::from_cuda_bytes_ptr(stream, self.dst.first(&dst), *dtype, shape, strides);
            let view = |array: &Array, slice| {
                let Array {
                    dtype,
                    shape,
                    strides,
                    ..
                } = array;
                View::from_cuda_bytes_ptr(stream, array.first(slice), *dtype, shape, strides)
                    .unwrap()
            };
            let inputs = inputs.map(|input| {
                input.map(|(array, slice, bytes)| match array.is_sent {
                    true => array.on_host(bytes).sent_to(stream),
                    false => view(array, slice),
                })
            });
            self.run(on_device.unwrap(), inputs).unwrap();
        }
        let found = download(stream, &dst);
        assert!(same_numbers(*dtype, &found[*skew..], &expected), "{self:?}");
    }
}

/// The same bits, but that any NaN matches any other (E5).
fn same_numbers(dtype: DType, ours: &[u8], theirs: &[u8]) -> bool {
    let part = match dtype {
        DType::Complex64 => DType::F32,
        DType::Complex128 => DType::F64,
        real => real,
    };
    let is_nan = |bytes| {
        let number = View::from_bytes(bytes, part, &[])
            .unwrap()
            .get(&[])
            .unwrap();
        matches!(number, setitem::Scalar::Float(number) if number.is_nan())
    };
    (ours.chunks(part.size()).zip(theirs.chunks(part.size())))
        .all(|(ours, theirs)| ours == theirs || (is_nan(ours) && is_nan(theirs)))
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn any_options_give_what_the_host_does() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (stream, mut rng) = (new_stream(), Rng::with_seed(setting("CUDA_SEED", 0)));
    let mut launches = BTreeMap::new();
    for _ in 0..setting("CUDA_CASES", 2000) {
        let (case, route) = (Case::draw(&mut rng), rng.u8(..8));
        let check = || testing::force_large(route < 2, || case.check(&stream, &mut rng));
        for kernel in testing::observe(|| testing::force_wide(route == 2, check)).1 {
            *launches.entry(kernel).or_insert(0) += 1;
        }
    }
    for kernel in [
        "update",
        "few_positions_update",
        "accumulate_short_runs",
        "accumulate_long_runs",
        "few_positions_accumulate",
    ] {
        assert!(launches[kernel] > 10, "{launches:?}");
    }
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn a_paged_write_with_scales_is_one_launch_that_replays() {
    let stream = new_stream();
    let tokens = upload(&stream, &Vec::from_iter((1..=16).map(|n| n as f32)));
    let (slots, mut cache) = (upload(&stream, &[2i64, 0]), upload(&stream, &[0i8; 24]));
    let (mut scales, mut read) = (
        upload(&stream, &[0.0f32; 4]),
        upload(&stream, &[0.0f32; 16]),
    );
    let slots = View::from_cuda(&stream, &slots, &[2]).unwrap();
    let index = ix![&slots];
    // One for each token and head, for each token, and for each head.
    for shape in [[2, 2, 1], [2, 1, 1], [1, 2, 1]] {
        let mut step = || {
            let tokens = View::from_cuda(&stream, &tokens, &[2, 2, 4]).unwrap();
            let scales =
                View::from_cuda_with_strides(&stream, &scales, &shape, &[2, 1, 1], 0).unwrap();
            let mut cache = ViewMut::from_cuda(&stream, &mut cache, &[3, 2, 4]).unwrap();
            let mut read = ViewMut::from_cuda(&stream, &mut read, &[2, 2, 4]).unwrap();
            cache.assign_scaled(&index, &tokens, &scales).unwrap();
            let options = Options::new().scale(&scales).offset(0.5);
            cache
                .view()
                .gather_with(&index, &mut read, options)
                .unwrap();
        };
        assert_eq!(testing::observe(&mut step).1, ["few_positions_update"; 2]);
        let graph = capture(&stream, step);

        // The graph reads the scales as they are at its launch.
        let new = [1.0f32, -2.0, 3.0, 4.0];
        let mut all = ViewMut::from_cuda(&stream, &mut scales, &[4]).unwrap();
        all.assign(&ix![:], &View::from(&new[..]).sent_to(&stream))
            .unwrap();
        graph.launch().unwrap();
        let expected = (0..16).map(|at| {
            let scale = new[at / 8 % shape[0] * 2 + at / 4 % shape[1]];
            (at + 1) as f32 * scale * scale + 0.5
        });
        assert_eq!(download(&stream, &read), Vec::from_iter(expected));
    }
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn the_product_is_rounded_before_the_sum() {
    let stream = new_stream();
    // The square is 1 + 2^-11 + 2^-24, and a fused operation would keep the last term.
    let near_one = 1.0 + 2f32.powi(-12);
    let value = upload(&stream, &[near_one; 5]);
    for len in [4, 5] {
        let mut out = upload(&stream, &vec![9.0f32; len]);
        let value = View::from_cuda_with_strides(&stream, &value, &[len], &[1], 0).unwrap();
        let mut x = ViewMut::from_cuda(&stream, &mut out, &[len]).unwrap();
        x.assign_with(&ix![:], &value, Options::new().scale(&value).offset(-1.0))
            .unwrap();
        assert_eq!(download(&stream, &out), vec![2f32.powi(-11); len]);
    }
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn one_element_from_the_host_takes_any_options() {
    let stream = new_stream();
    let (slots, weights) = (
        upload(&stream, &[1u8, 1, 0]),
        upload(&stream, &[0.5f32, 2.0, 4.0]),
    );
    let (mask, mut sums) = (
        upload(&stream, &[true, true, false]),
        upload(&stream, &[0.0f32; 2]),
    );
    let slots = View::from_cuda(&stream, &slots, &[3]).unwrap();
    let weights = View::from_cuda(&stream, &weights, &[3]).unwrap();
    let mask = View::from_cuda(&stream, &mask, &[3]).unwrap();
    let mut x = ViewMut::from_cuda(&stream, &mut sums, &[2]).unwrap();
    let three = View::from_slice(&[3i64], &[]).unwrap().sent_to(&stream);
    let options = Options::new()
        .mask(&mask)
        .scale(&weights)
        .offset(1.0)
        .reduce(Reduction::Add);
    let ((), launched) = testing::observe(|| x.assign_with(&ix![&slots], &three, options).unwrap());
    assert_eq!(launched, ["few_positions_accumulate"]);
    assert_eq!(x.view().to_vec().unwrap(), [0.0, 9.5]);

    // A dropped position reads zero, and not the element.
    let three = View::from(&[3.0f32][..]).sent_to(&stream);
    three.gather(&ix![[0, 1]].padded(), &mut x).unwrap();
    assert_eq!(x.view().to_vec().unwrap(), [3.0, 0.0]);
    assert_eq!(three.to_vec().unwrap_err().rule(), "A1");
}

/// The stand-in stops at a read of memory that was never written, as a blend would make.
#[test]
#[ignore = "needs conformance/emulate-cuda"]
fn on_the_stand_in_a_mask_leaves_shared_memory_untouched() {
    let stream = new_stream();
    let mask = upload(&stream, &Vec::from_iter((0..64).map(|at| at % 2 == 0)));
    let mask = View::from_cuda(&stream, &mask, &[64]).unwrap();
    let value = upload(&stream, &[7u8; 64]);
    let value = View::from_cuda(&stream, &value, &[64]).unwrap();
    for (step, kernel) in [(1, "pack_mask_1"), (-1, "update")] {
        // SAFETY: only what is written is read.
        let memory = unsafe { stream.as_cudarc().alloc::<u8>(64) }.unwrap();
        // SAFETY: it covers `memory`, which outlives the work.
        let mut x = unsafe {
            ViewMut::<u8, _>::from_cuda_ptr(&stream, crate::address(&memory), &[64], &[1])
        }
        .unwrap();
        let value = value.slice(&ix![::step]).unwrap();
        assert_eq!(
            testing::observe(|| x.assign_where(&mask, &value).unwrap()).1,
            [kernel]
        );
        assert_eq!(x.slice(&ix![::2]).unwrap().to_vec().unwrap(), [7; 32]);
    }
}
