//! Two jobs of a data loader, each with setitem and with plain ndarray. It checks that the batches are equal, and times them.
//!
//! `cargo run --release -p example-batching [IMAGE...]`, with PNG or JPEG files. Without any, it draws its own.

mod images;
mod tokens;

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use image::{Rgb, RgbImage};
use ndarray::{Array, Array2, Array4, Dimension};

const ROUNDS: usize = 101;

type Job<'a, A, D> = &'a dyn Fn(&mut Array<A, D>) -> setitem::Result<()>;

fn compare<A: Clone + PartialEq, D: Dimension>(
    name: &str,
    batch: Array<A, D>,
    jobs: [Job<A, D>; 2],
) -> Result<()> {
    let (mut batches, mut times) = ([batch.clone(), batch], [vec![], vec![]]);
    for _ in 0..ROUNDS {
        for ((job, batch), times) in jobs.iter().zip(&mut batches).zip(&mut times) {
            let started = Instant::now();
            job(batch)?;
            times.push(started.elapsed());
        }
    }
    ensure!(batches[0] == batches[1], "the batches of {name} differ");
    let [ours, theirs] =
        times.map(|mut times| times.select_nth_unstable(ROUNDS / 2).1.as_secs_f64() * 1e6);
    println!(
        "| A batch of {name}, {:?}, beside ndarray | {ours:.1} | {theirs:.1} | {:.2} |",
        batches[0].shape(),
        theirs / ours
    );
    Ok(())
}

fn decode(path: String) -> Result<RgbImage> {
    let image = image::open(&path).with_context(|| format!("cannot read {path}"))?;
    let side = images::SIDE as u32;
    ensure!(
        image.width().min(image.height()) >= side,
        "{path} is smaller than {side} by {side}"
    );
    Ok(image.into_rgb8())
}

fn draw(number: u32) -> RgbImage {
    let pixel = |x: u32, y: u32| Rgb([x + number, y * 3, x ^ y].map(|channel| channel as u8));
    RgbImage::from_fn(256 + 5 * number, 320 - 3 * number, pixel)
}

fn main() -> Result<()> {
    let mut photos: Vec<_> = std::env::args()
        .skip(1)
        .map(decode)
        .collect::<Result<_>>()?;
    if photos.is_empty() {
        photos = (0..16).map(draw).collect();
    }
    let sequence = |number: u32| {
        (0..number * 97 % 600)
            .map(|at| 1 + (at * 31 + number) % 50_000)
            .collect()
    };
    let sequences: Vec<Vec<u32>> = (0..64).map(sequence).collect();

    println!("| work | with setitem, µs | without, µs | × as fast |\n|---|--:|--:|--:|");
    let ids = Array2::from_elem((sequences.len(), 512), -1);
    compare(
        "tokens",
        ids,
        [&|ids| tokens::with_setitem(ids, &sequences), &|ids| {
            tokens::with_ndarray(ids, &sequences);
            Ok(())
        }],
    )?;
    let pixels = Array4::zeros((photos.len(), 3, images::SIDE, images::SIDE));
    compare(
        "images",
        pixels,
        [&|batch| images::with_setitem(batch, &photos), &|batch| {
            images::with_ndarray(batch, &photos);
            Ok(())
        }],
    )?;
    println!("\nBoth gave the same batches.");
    Ok(())
}
