//! Decoded RGB images, each at least `SIDE` square, into one NCHW `f32` batch: the centre of each, every second one mirrored.

use image::RgbImage;
use ndarray::{Array4, ArrayView3, s};
use setitem::{Result, View, ViewMut, ix};

pub const SIDE: usize = 224;

/// The image's shape, and the top and left of its centre.
fn measure(image: &RgbImage) -> ([usize; 3], usize, usize) {
    let (height, width) = (image.height() as usize, image.width() as usize);
    ([height, width, 3], (height - SIDE) / 2, (width - SIDE) / 2)
}

pub fn with_setitem(batch: &mut Array4<f32>, images: &[RgbImage]) -> Result<()> {
    let mut batch = ViewMut::try_from(batch)?;
    for (number, (image, step)) in images.iter().zip([1, -1].into_iter().cycle()).enumerate() {
        let (shape, top, left) = measure(image);
        let centre = View::from_slice(image.as_raw(), &shape)?
            .slice(&ix![top:top + SIDE, left:left + SIDE])?;
        batch.assign_cast(&ix![number, ..., ::step], &centre.permute(&[2, 0, 1])?)?;
    }
    Ok(())
}

pub fn with_ndarray(batch: &mut Array4<f32>, images: &[RgbImage]) {
    for (number, (image, step)) in images.iter().zip([1, -1].into_iter().cycle()).enumerate() {
        let (shape, top, left) = measure(image);
        let pixels =
            ArrayView3::from_shape(shape, image.as_raw()).expect("an image has all its pixels");
        let centre = pixels.slice_move(s![top..top + SIDE, left..left + SIDE, ..]);
        let mut planes = batch.slice_mut(s![number, .., .., ..;step]);
        planes.zip_mut_with(&centre.permuted_axes([2, 0, 1]), |to, &from| {
            *to = from.into()
        });
    }
}
