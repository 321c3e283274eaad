//! Long rows of pixels that fill a whole number of lanes: the common kinds of reversal, interleaving
//! and spreading.
//!
//! A group is the pixels in up to four lanes of the destination. Their source lies in up to four
//! windows of one lane each, and each output lane is a shuffle of every window. Two groups go through
//! at once, one in each half of the registers. A group reads only within its own source, so the one
//! recipe holds at any pixel: stores can be aligned, and the last step goes back over its neighbour.

use super::Pixel;
use crate::backend::cpu::axes::{self, SRC};
use crate::backend::cpu::isa::{Entry, InstructionSet, LANE, LaneKernel, Lanes, NO_BYTE, VECTOR};
use crate::backend::cpu::kernels::{Ahead, ItemBlock, items, second_stream, walk};
use crate::plan::Axis;

/// The most lanes in a group, on either side.
const MOST: usize = 4;

/// The offset of a byte that has no source.
const ABSENT: u32 = u32::MAX;

/// The recipe for an axis of rows.
#[derive(Clone)]
pub(in crate::backend::cpu) struct Channels {
    rows: Axis,
    /// The pixels that groups cover.
    pixels: Axis,
    pixels_in_group: usize,
    /// From the source of a group's first pixel.
    windows: [isize; MOST],
    /// From the windows of the first group to those of the second.
    next_group: isize,
    /// For each output lane and each window.
    indices: [[[u8; LANE]; MOST]; MOST],
    /// All ones in the gaps of two groups.
    keep: [u8; MOST * VECTOR],
    /// What follows the last element is not ours, so a pixel with gaps ends the row on its own.
    last_pixel: Option<(Entry<ItemBlock>, ItemBlock)>,
    pub ahead: Ahead,
}

impl Channels {
    /// Plans `rows` of `row`, whose pixels are `pixel`. `None` if that is not allowed, not possible,
    /// or no faster than moving single elements.
    #[inline(always)]
    pub fn new(
        isa: InstructionSet,
        rows: Axis,
        row: &[Axis],
        pixel: &Pixel,
        width: usize,
        read_gaps: bool,
    ) -> Option<(Entry<Self>, Self)> {
        let (&long, inside) = row.split_first()?;
        let (period, one) = (long.dst as u8, axes::reach(inside, SRC, width));
        let reach = |pixels: usize| {
            let travel = long.src * (pixels as isize - 1);
            one.start + travel.min(0)..one.end + travel.max(0)
        };
        let covered = long.len - usize::from(pixel.has_gaps);
        let (outputs, pixels_in_group) = (1..=MOST as u8)
            .filter(|lanes| (lanes * LANE as u8).is_multiple_of(period))
            .map(|lanes| (usize::from(lanes), usize::from(lanes * LANE as u8 / period)))
            .find(|&(_, pixels)| 2 * pixels <= covered && reach(pixels).len() >= LANE)?;
        let (outer, block) = ItemBlock::innermost(inside, width);
        if pixel.has_gaps && !outer.is_empty() {
            return None;
        }

        let mut channels = Self {
            rows,
            pixels: Axis {
                len: covered,
                ..long
            },
            pixels_in_group,
            windows: [0; MOST],
            next_group: pixels_in_group as isize * long.src,
            indices: [[[NO_BYTE; LANE]; MOST]; MOST],
            keep: [0; MOST * VECTOR],
            last_pixel: pixel.has_gaps.then(|| (items::plain(isa, width).1, block)),
            ahead: Ahead::default(),
        };
        // Offsets from the group's lowest byte. In 32 bits, the loops below vectorise.
        let reach = reach(pixels_in_group);
        let last_window = i32::try_from(reach.len() - LANE).ok()? as u32;
        let mut wanted = [[ABSENT; LANE]; MOST];
        let wanted = &mut wanted[..outputs];
        for (wanted, source) in wanted
            .as_flattened_mut()
            .iter_mut()
            .zip(pixel.sources(long.src))
        {
            *wanted = source.map_or(ABSENT, |at| (at - reach.start) as u32);
        }
        if pixel.has_gaps {
            for (lane, keep) in channels.keep.as_chunks_mut().0[..2 * outputs]
                .iter_mut()
                .enumerate()
            {
                *keep = wanted[lane % outputs].map(|at| if at == ABSENT { 0xff } else { 0 });
            }
        }
        let (mut inputs, mut lowest) = (0, 0);
        while lowest != ABSENT {
            let window = lowest.min(last_window);
            *channels.windows.get_mut(inputs)? = reach.start + window as isize;
            lowest = ABSENT;
            for (wanted, indices) in wanted.iter().zip(&mut channels.indices) {
                for (&at, index) in wanted.iter().zip(&mut indices[inputs]) {
                    // Where windows overlap, both give the same byte.
                    let inside = at.wrapping_sub(window);
                    *index = if inside < LANE as u32 {
                        inside as u8
                    } else {
                        NO_BYTE
                    };
                    lowest = lowest.min(if at >= window + LANE as u32 {
                        at
                    } else {
                        ABSENT
                    });
                }
            }
            let is_taken = |byte| {
                channels
                    .indices
                    .iter()
                    .any(|indices| indices[inputs].contains(&byte))
            };
            if !read_gaps && !(0..LANE as u8).all(is_taken) {
                return None;
            }
            inputs += 1;
        }

        let single_moves = 2 * pixels_in_group * axes::count(inside);
        if single_moves <= 2 * inputs + outputs * usize::from(pixel.has_gaps) {
            return None;
        }
        let entry = entry(isa, pixel, inputs, outputs);
        Some((entry?, channels))
    }

    /// How many pixels from `dst` the first aligned vector starts, if any does.
    #[inline(always)]
    fn pixels_to_alignment(&self, dst: *mut u8) -> usize {
        // A period is a power of two, or three times one, and 3 * 11 is 1 modulo 32.
        let twos = self.pixels.dst.trailing_zeros();
        let inverse = if self.pixels.dst >> twos == 3 { 11 } else { 1 };
        (((dst.addr().wrapping_neg() % VECTOR) >> twos) * inverse) & ((VECTOR >> twos) - 1)
    }
}

fn entry(
    isa: InstructionSet,
    pixel: &Pixel,
    inputs: usize,
    outputs: usize,
) -> Option<Entry<Channels>> {
    macro_rules! sizes {
        ($(($inputs:literal, $outputs:literal))*) => {
            match (inputs, outputs, pixel.has_gaps) {
                $(($inputs, $outputs, true) => isa.lane_entry::<ChannelRows<$inputs, $outputs, true>>(),
                ($inputs, $outputs, false) => isa.lane_entry::<ChannelRows<$inputs, $outputs, false>>(),)*
                _ => None,
            }
        };
    }
    sizes!((1, 1)(2, 1)(3, 1)(4, 1)(1, 2)(2, 2)(1, 3)(2, 3)(3, 3)(4, 3)(1, 4))
}

struct ChannelRows<const IN: usize, const OUT: usize, const BLEND: bool>;

/// A recipe, in registers.
struct Loaded<V, const IN: usize, const OUT: usize> {
    windows: [isize; IN],
    next_group: isize,
    indices: [[V; IN]; OUT],
    keep: [V; OUT],
}

impl<V: Lanes, const IN: usize, const OUT: usize> Loaded<V, IN, OUT> {
    /// # Safety
    /// `V`'s instructions are available.
    #[inline(always)]
    unsafe fn new(channels: &Channels) -> Self {
        // SAFETY: `V`'s instructions are available, and each load lies within its table.
        unsafe {
            let any = V::load(channels.keep.as_ptr());
            let mut loaded = Self {
                windows: [0; IN],
                next_group: channels.next_group,
                indices: [[any; IN]; OUT],
                keep: [any; OUT],
            };
            loaded.windows.copy_from_slice(&channels.windows[..IN]);
            for output in 0..OUT {
                loaded.keep[output] = V::load(channels.keep.as_ptr().add(output * VECTOR));
                for input in 0..IN {
                    loaded.indices[output][input] =
                        V::splat::<LANE>(channels.indices[output][input].as_ptr());
                }
            }
            loaded
        }
    }

    /// # Safety
    /// Both sides have two groups of pixels from there. If it blends, the destination's gaps may be rewritten.
    #[inline(always)]
    unsafe fn two_groups<const BLEND: bool>(&self, dst: *mut u8, src: *const u8) {
        // SAFETY: every window lies within the source of the two groups, and every vector within their destination.
        unsafe {
            let mut outputs = self.keep;
            for input in 0..IN {
                let low = src.offset(self.windows[input]);
                let window = V::load_lanes(low, low.offset(self.next_group));
                for (output, indices) in outputs.iter_mut().zip(&self.indices) {
                    let taken = window.shuffle(indices[input]);
                    *output = if input == 0 { taken } else { output.or(taken) };
                }
            }
            for vector in 0..OUT {
                let (low, high, dst) = (2 * vector, 2 * vector + 1, dst.add(vector * VECTOR));
                let new = V::join(
                    outputs[low % OUT],
                    low >= OUT,
                    outputs[high % OUT],
                    high >= OUT,
                );
                if BLEND {
                    new.or(V::load(dst).and(self.keep[vector])).store(dst);
                } else {
                    new.store(dst);
                }
            }
        }
    }
}

impl<const IN: usize, const OUT: usize, const BLEND: bool> LaneKernel
    for ChannelRows<IN, OUT, BLEND>
{
    type Args = Channels;

    #[inline(always)]
    unsafe fn run<V: Lanes>(dst: *mut u8, src: *const u8, channels: &Channels) {
        let pixels = channels.pixels;
        debug_assert!(
            pixels.len >= 2 * channels.pixels_in_group && BLEND == channels.last_pixel.is_some()
        );
        let last = (pixels.len - 2 * channels.pixels_in_group) as isize;
        let (step, end) = ((OUT * VECTOR) as isize, last * pixels.dst);
        // SAFETY: every pair of groups starts on a pixel no later than `last`, so it lies within the row.
        unsafe {
            let recipe = Loaded::<V, IN, OUT>::new(channels);
            for (dst, src) in walk(channels.rows, dst, src) {
                let travel = last * pixels.src;
                let lowest = src.wrapping_offset(channels.windows[0] + travel.min(0));
                channels.ahead.prefetch_runs(
                    dst,
                    lowest,
                    ((end + step) as usize, travel.unsigned_abs() + LANE),
                );
                let first = (channels.pixels_to_alignment(dst) as isize).min(last);
                if first != 0 {
                    recipe.two_groups::<BLEND>(dst, src);
                }
                let steps = Axis {
                    len: ((end - first * pixels.dst) as usize).div_ceil(OUT * VECTOR),
                    dst: step,
                    src: pixels
                        .src
                        .wrapping_mul(2 * channels.pixels_in_group as isize),
                };
                let body = walk(
                    steps,
                    dst.offset(first * pixels.dst),
                    src.offset(first * pixels.src),
                );
                // Where it writes more than it reads, it waits for its stores.
                let pairs = if BLEND || IN < OUT {
                    second_stream(steps.len * OUT * VECTOR, OUT * VECTOR)
                } else {
                    0
                };
                let lead = (pairs as isize * steps.dst, pairs as isize * steps.src);
                for (dst, src) in walk(
                    Axis {
                        len: pairs,
                        ..steps
                    },
                    body.dst,
                    body.src,
                ) {
                    recipe.two_groups::<BLEND>(dst, src);
                    recipe.two_groups::<BLEND>(dst.offset(lead.0), src.offset(lead.1));
                }
                let rest = Axis {
                    len: steps.len - 2 * pairs,
                    ..steps
                };
                for (dst, src) in walk(
                    rest,
                    body.dst.offset(2 * lead.0),
                    body.src.offset(2 * lead.1),
                ) {
                    recipe.two_groups::<BLEND>(dst, src);
                }
                recipe.two_groups::<BLEND>(dst.offset(end), src.offset(last * pixels.src));
                if let (true, Some((entry, block))) = (BLEND, &channels.last_pixel) {
                    let pixel = pixels.len as isize;
                    entry(
                        dst.offset(pixel * pixels.dst),
                        src.offset(pixel * pixels.src),
                        block,
                    );
                }
            }
        }
    }
}
