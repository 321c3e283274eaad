//! Times setitem and a device-to-device copy on a GPU, for `peers.py` to add the peers to. Or, on the stand-in driver,
//! counts what each call does.

mod decode;
mod meter;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bytemuck::Pod;
use clap::Parser;
use serde_json::json;
use setitem::cuda::Stream;
use setitem::cuda::cudarc::driver::{CudaSlice, DeviceRepr};
use setitem::{DType, Device, Dyn, Index, Reduction, Scalar, View, ViewMut};
use setitem_benches::dtype;
use setitem_benches::sample::{Array, Buffer};
use setitem_benches::workload::{self, Operation, Right, Workload};

use meter::{COUNTS_HEADER, Call, Meter, counts_row, seconds};

const NOT_MEASURED: &str = "this kind of workload is not measured on a GPU";

/// Prints one line of JSON for each workload, and one for a decode step. Every result is checked against the CPU's.
#[derive(Parser)]
struct Options {
    /// Files of workloads.
    files: Vec<PathBuf>,
    /// Prints a table of the stand-in driver's counts, and times nothing.
    #[arg(long)]
    count: bool,
    /// Writes the bytes of each index array here, for `peers.py`.
    #[arg(long, value_name = "FOLDER")]
    arrays: Option<PathBuf>,
    /// How many tokens each cache of the decode step has room for.
    #[arg(long, default_value_t = 4096, value_parser = clap::value_parser!(u32).range(4..))]
    context: u32,
}

/// It waits, since the driver may read `host` after cudarc has returned.
fn upload<T: DeviceRepr>(stream: &Stream, host: &[T]) -> Result<CudaSlice<T>> {
    let device = stream.as_cudarc().clone_htod(host)?;
    stream.synchronize()?;
    Ok(device)
}

/// The bytes of a dense tensor, on the host and on the device.
struct Operand<'a> {
    host: &'a [u8],
    device: CudaSlice<u8>,
    dtype: DType,
    shape: Vec<usize>,
}

impl<'a> Operand<'a> {
    fn new(stream: &Stream, host: &'a [impl Pod], dtype: DType, shape: &[usize]) -> Result<Self> {
        let host = bytemuck::cast_slice(host);
        let device = upload(stream, host)?;
        Ok(Self {
            host,
            device,
            dtype,
            shape: shape.into(),
        })
    }

    fn on_host(&self) -> Result<View<'_, Dyn>> {
        Ok(View::from_bytes(self.host, self.dtype, &self.shape)?)
    }

    fn on_device(&self, stream: &Stream) -> Result<View<'_, Dyn, Stream>> {
        Ok(View::from_cuda_bytes(
            stream,
            &self.device,
            self.dtype,
            &self.shape,
        )?)
    }
}

/// The shapes of a workload's scale and offset, by those names. They are arrays of `f32`.
type Factors = BTreeMap<&'static str, Vec<usize>>;

/// The workloads of a file, each with its factors.
fn load(file: &Path) -> Result<Vec<(Workload, Factors)>> {
    let workloads = Workload::load(file)?;
    let text = std::fs::read_to_string(file)?;
    let all: Vec<serde_json::Value> = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
    let with_factors = |(workload, fields): (Workload, serde_json::Value)| {
        let mut factors = Factors::new();
        for name in ["scale", "offset"] {
            if let Some(shape) = fields.get(name) {
                let shape = serde_json::from_value(shape.clone());
                let context = || format!("the {name} of {} is not a shape", workload.name);
                factors.insert(name, shape.with_context(context)?);
            }
        }
        Ok((workload, factors))
    };
    workloads.into_iter().zip(all).map(with_factors).collect()
}

/// Beside arrays, only `:` and a lone `...` are understood.
fn index<'a, D: Device>(
    text: &str,
    views: &'a BTreeMap<&str, View<'_, Dyn, D>>,
) -> Result<Index<'a>> {
    if views.is_empty() || text == "..." {
        return Ok(text.parse()?);
    }
    let mut index = Index::new();
    for item in text.split(',').map(str::trim) {
        match item {
            ":" => index.push_slice(None, None, None),
            name => index.push(
                views
                    .get(name)
                    .with_context(|| format!("no array `{name}`"))?,
            ),
        };
    }
    Ok(index)
}

/// Gives `measure` the workload's one call. `views` has the arrays and the factors by name, and the value as "".
fn with_call<D: Device, R>(
    workload: &Workload,
    mut x: ViewMut<'_, Dyn, D>,
    mut views: BTreeMap<&str, View<'_, Dyn, D>>,
    measure: impl FnOnce(Call) -> Result<R>,
) -> Result<R> {
    let [value, scale, offset] = ["", "scale", "offset"].map(|name| views.remove(name));
    let target = match workload.operation {
        Operation::Padded => index(&workload.index, &views)?.padded(),
        _ => index(&workload.index, &views)?,
    };
    match &workload.right {
        Right::Scalar(_) | Right::Source(_) if workload.operation != Operation::Assign => {
            bail!("{NOT_MEASURED}")
        }
        Right::Scalar(scalar) => measure(&mut || Ok(x.fill(&target, Scalar::Float(*scalar))?)),
        Right::Source(text) => {
            let source = index(text, &views)?;
            measure(&mut || Ok(x.assign_within(&target, &source)?))
        }
        Right::Value(spec) => {
            let mut value = value.context("the value was not drawn")?;
            if let Some(order) = &spec.permute {
                value = value.permute(order)?;
            }
            let source = (spec.index.as_ref()).map(|text| index(text, &views));
            let source = source.transpose()?;
            let mask = views.get(&*workload.index).cloned();
            let mask = mask.and_then(|mask| mask.into_typed().ok());
            if let Some(scale) = &scale {
                let mut options = setitem::Options::new().scale(scale);
                if let Some(offset) = &offset {
                    options = options.offset(offset);
                }
                if workload.operation == Operation::Add {
                    options = options.reduce(Reduction::Add);
                }
                return measure(&mut || match &source {
                    Some(source) => Ok(value.gather_with(source, &mut x, options)?),
                    None => Ok(x.assign_with(&target, &value, options)?),
                });
            }
            ensure!(offset.is_none(), NOT_MEASURED);
            measure(&mut || {
                match (workload.operation, &source, &mask) {
                    (Operation::Assign | Operation::Padded, None, _) => {
                        x.assign_cast(&target, &value)?
                    }
                    (Operation::Add, None, _) => x.accumulate(&target, Reduction::Add, &value)?,
                    (Operation::Scaled(by), None, _) => x.assign_scaled(&target, &value, by)?,
                    (Operation::Scaled(by), Some(source), _) => {
                        value.gather_scaled(source, &mut x, by)?
                    }
                    (Operation::Where, None, Some(mask)) => x.assign_where(mask, &value)?,
                    _ => bail!("{NOT_MEASURED}"),
                }
                Ok(())
            })
        }
    }
}

fn measure(
    stream: &Stream,
    meter: &Meter,
    (workload, factors): &(Workload, Factors),
    options: &Options,
) -> Result<serde_json::Value> {
    let (shape, x_dtype) = (&workload.shape, dtype(workload.dtype));
    let (mut x, right) = (
        Buffer::random(workload.dtype, shape, 0),
        Buffer::right_side(workload),
    );
    let draw = |((name, spec), seed)| (String::as_str(name), Array::random(spec, seed));
    let arrays: BTreeMap<_, _> = workload.arrays.iter().zip(2..).map(draw).collect();
    let mut masks = BTreeMap::new();
    for (name, array) in &arrays {
        if let Array::Mask { entries, .. } = array {
            masks.insert(
                *name,
                Vec::from_iter(entries.iter().map(|&set| u8::from(set))),
            );
        }
    }
    let mut operands = BTreeMap::new();
    for (&name, array) in &arrays {
        operands.insert(
            name,
            match array {
                Array::Positions(entries) => {
                    Operand::new(stream, entries, DType::I64, workload.arrays[name].shape())?
                }
                Array::Mask { shape, .. } => {
                    Operand::new(stream, &masks[name], DType::Bool, shape)?
                }
            },
        );
    }
    if let Some(folder) = &options.arrays {
        for (name, array) in &operands {
            let path = folder.join(format!("{}.{name}", workload.name));
            std::fs::write(&path, array.host)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    let numbers = |shape: &Vec<usize>| {
        Vec::from_iter((0..shape.iter().product()).map(|at: usize| 0.3 + (at % 13) as f32 / 8.0))
    };
    let numbers = Vec::from_iter(factors.values().map(numbers));
    for ((&name, shape), numbers) in factors.iter().zip(&numbers) {
        operands.insert(name, Operand::new(stream, numbers, DType::F32, shape)?);
    }
    if let Right::Value(value) = &workload.right {
        let source = dtype(workload.source_dtype());
        operands.insert(
            "",
            Operand::new(stream, right.elements::<u8>(), source, &value.shape)?,
        );
    }

    let mut device_x = upload(stream, x.elements::<u8>())?;
    let on_host = operands
        .iter()
        .map(|(&name, operand)| Ok((name, operand.on_host()?)));
    let host_x = ViewMut::from_bytes(x.elements_mut(), x_dtype, shape)?;
    with_call(workload, host_x, on_host.collect::<Result<_>>()?, |call| {
        call()
    })?;

    let on_device = || -> Result<_> {
        operands
            .iter()
            .map(|(&name, operand)| Ok((name, operand.on_device(stream)?)))
            .collect()
    };
    let view = ViewMut::from_cuda_bytes(stream, &mut device_x, x_dtype, shape)?;
    // One call gives the counts, and the stand-in is slow.
    let counts = with_call(workload, view, on_device()?, |call| match options.count {
        true => meter.read(stream, call).map(Some),
        false => call().map(|()| None),
    })?;
    let found = View::from_cuda(stream, &device_x, &[device_x.len()])?.to_vec()?;
    ensure!(
        found == x.elements::<u8>(),
        "the result differs from the CPU's"
    );
    if let Some(counts) = counts {
        return Ok(json!({"setitem": counts}));
    }

    let view = ViewMut::from_cuda_bytes(stream, &mut device_x, x_dtype, shape)?;
    let ours = with_call(workload, view, on_device()?, |call| {
        meter.read(stream, call)
    })?;
    let copy = match workload.arrays.is_empty() {
        true => Some(plain_copy(
            stream,
            bytes_moved(workload, &x, &operands)? / 2,
        )?),
        false => None,
    };
    Ok(json!({"workload": workload, "factors": factors, "setitem": ours, "copy": copy}))
}

/// The selected bytes, and those of the value. Gaps do not count, though memory moves them too.
fn bytes_moved(
    workload: &Workload,
    x: &Buffer,
    operands: &BTreeMap<&str, Operand>,
) -> Result<usize> {
    let x = View::from_bytes(x.elements(), dtype(workload.dtype), &workload.shape)?;
    let written = x.slice(&workload.index.parse::<Index>()?)?.len() * workload.dtype.size();
    Ok(match workload.right {
        Right::Scalar(_) => written,
        Right::Source(_) => 2 * written,
        Right::Value(_) => written + operands[""].host.len(),
    })
}

fn plain_copy(stream: &Stream, bytes: usize) -> Result<f64> {
    let cudarc = stream.as_cudarc();
    // Zeros would be quicker to move than data: they toggle no wires.
    let noise = Buffer::random(workload::DType::Uint8, &[bytes.max(1)], 1);
    let from = upload(stream, noise.elements::<u8>())?;
    let mut to = cudarc.alloc_zeros::<u8>(from.len())?;
    seconds(stream, &mut || Ok(cudarc.memcpy_dtod(&from, &mut to)?))
}

fn main() -> Result<()> {
    let (options, stream) = (Options::parse(), Stream::shared(0)?);
    let meter = if options.count {
        Meter::counter()?
    } else {
        Meter::Clock
    };
    // SAFETY: all the work here is on one stream. PyTorch and CuPy record no events either.
    unsafe { stream.as_cudarc().context().disable_event_tracking() };
    if options.count {
        println!("{COUNTS_HEADER}");
    }
    for file in &options.files {
        for workload in load(file)? {
            let name = &workload.0.name;
            let mut line =
                measure(&stream, &meter, &workload, &options).with_context(|| name.clone())?;
            line["group"] = json!(file.file_stem().unwrap_or_default().to_string_lossy());
            match options.count {
                true => println!("{}", counts_row(name, &line["setitem"])),
                false => println!("{line}"),
            }
        }
    }
    let line = decode::measure(&stream, &meter, options.context as usize)?;
    if !options.count {
        println!("{line}");
        return Ok(());
    }
    for (way, counts) in line["setitem"].as_object().into_iter().flatten() {
        println!("{}", counts_row(&format!("decode, {way}"), counts));
    }
    Ok(())
}
