//! Mirrors, channel-swaps and tiles a PNG or JPEG image.
//!
//! `cargo run --release --example image -- photo.jpg sheet.png` writes a sheet of four: the image, its mirror, its red
//! and blue swapped, and a mosaic of it at half size.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use image::{ImageReader, ImageResult, RgbImage};
use setitem::{View, ViewMut, ix};

/// The pixels of the sheet, which is twice as high and twice as wide as `image`.
fn sheet(image: &View<u8>) -> setitem::Result<Vec<u8>> {
    let (h, w) = (image.shape()[0], image.shape()[1]);
    let mut pixels = vec![0; 4 * image.len()];
    let mut sheet = ViewMut::from_slice(&mut pixels, &[2 * h, 2 * w, 3])?;
    sheet.assign(&ix![:h, :w], image)?;
    sheet.assign(&ix![:h, w:], &image.slice(&ix![:, ::-1])?)?;
    sheet.assign(&ix![h:, :w], &image.slice(&ix![..., ::-1])?)?;

    let mut mosaic = sheet.slice_mut(&ix![h:, w:])?;
    let (top, left) = (h.div_ceil(2), w.div_ceil(2));
    mosaic.assign(&ix![:top, :left], &image.slice(&ix![::2, ::2])?)?;
    mosaic.assign_within(&ix![:top, left:], &ix![:top, :w - left])?;
    mosaic.assign_within(&ix![top:], &ix![:h - top])?;
    Ok(pixels)
}

fn read(path: &Path) -> ImageResult<RgbImage> {
    Ok(ImageReader::open(path)?
        .with_guessed_format()?
        .decode()?
        .into_rgb8())
}

fn run(input: &Path, output: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let image = read(input).map_err(|error| format!("cannot read {}: {error}", input.display()))?;
    let (width, height) = image.dimensions();
    let start = Instant::now();
    let pixels = sheet(&View::from_slice(
        &image,
        &[height as usize, width as usize, 3],
    )?)?;
    let elapsed = start.elapsed();
    image::save_buffer(
        output,
        &pixels,
        2 * width,
        2 * height,
        image::ColorType::Rgb8,
    )
    .map_err(|error| format!("cannot write {}: {error}", output.display()))?;
    println!(
        "wrote {}, {} by {} pixels, put together in {elapsed:.1?}",
        output.display(),
        2 * width,
        2 * height
    );
    Ok(())
}

fn main() -> ExitCode {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let result = match &paths[..] {
        [input, output] => run(input, output),
        _ => Err("usage: image INPUT OUTPUT, each a PNG or JPEG file".into()),
    };
    result.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

#[test]
fn each_quarter_of_the_sheet_is_what_it_says() {
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = ["in.png", "out.png"].map(|name| folder.path().join(name));
    for (w, h) in [(1, 1), (75, 40), (64, 33)] {
        let image = RgbImage::from_fn(w, h, |x, y| image::Rgb([x as u8, y as u8, 200]));
        image.save(&input).unwrap();
        run(&input, &output).unwrap();
        let sheet = read(&output).unwrap();
        for (x, y, pixel) in image.enumerate_pixels() {
            let [red, green, blue] = pixel.0;
            assert_eq!(sheet[(x, y)], *pixel);
            assert_eq!(sheet[(2 * w - 1 - x, y)], *pixel);
            assert_eq!(sheet[(x, h + y)].0, [blue, green, red]);
            assert_eq!(
                sheet[(w + x, h + y)],
                image[(x % w.div_ceil(2) * 2, y % h.div_ceil(2) * 2)]
            );
        }
    }
}
