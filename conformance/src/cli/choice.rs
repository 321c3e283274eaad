//! The flags that choose a subject.

use crate::subject::Subject;
use crate::subjects::command::External;
use crate::subjects::python::Library;
use crate::subjects::{self, python};
use crate::suite::seconds;
use anyhow::{Result, ensure};
use clap::ValueEnum;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Name {
    /// The setitem crate
    #[default]
    Optimized,
    /// The setitem-reference crate
    Reference,
    /// The setitem crate on the first CUDA device (needs the `cuda` feature)
    Cuda,
    /// NumPy's indexing, ufunc.at and copyto
    Numpy,
    /// PyTorch's indexing and its gradient, index_put_, scatter_reduce_ and where
    Torch,
    /// Paddle's __setitem__ for indices, and its set_value operator for attributes
    Paddle,
    /// JAX's x.at[index].set(value)
    Jax,
    /// Dask's __setitem__, on an array of several chunks
    Dask,
    /// Zarr's __setitem__, on an array of several chunks
    Zarr,
    /// h5py's Dataset.__setitem__
    H5py,
    /// MLX's __setitem__, on the CPU
    Mlx,
    /// The ndarray crate
    #[cfg(feature = "ndarray")]
    Ndarray,
    /// The candle-core crate
    #[cfg(feature = "candle")]
    Candle,
}

#[derive(clap::Args)]
pub(super) struct Choice {
    /// The implementation to check.
    #[arg(long, global = true, value_enum, default_value_t)]
    subject: Name,
    /// A shell command that speaks the JSON Lines protocol, in place of --subject.
    #[arg(long, global = true, value_name = "CMD", conflicts_with = "subject")]
    subject_command: Option<String>,
    /// A shared library that exports setitem_assign and setitem_capabilities, in place of --subject.
    #[arg(long, global = true, value_name = "FILE", conflicts_with_all = ["subject", "subject_command"])]
    pub subject_library: Option<PathBuf>,
    /// The interpreter that has the library.
    #[arg(long, global = true, value_name = "PATH", default_value = "python3")]
    python: PathBuf,
    /// The device for PyTorch or Paddle, as that library names it.
    #[arg(long, global = true, default_value = "cpu")]
    device: String,
    /// How long a subject in another process may take over one case. Its first, which may import and compile, gets longer.
    #[arg(long, global = true, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    timeout: Duration,
}

impl Choice {
    /// The subject, if it is a built-in Python library.
    pub fn library(&self) -> Option<&'static Library> {
        let name = self.subject.to_possible_value()?;
        python::LIBRARIES
            .iter()
            .find(|library| library.name == name.get_name())
    }

    pub fn start(&self) -> Result<Box<dyn Subject>> {
        let has_devices = matches!(self.subject, Name::Torch | Name::Paddle);
        ensure!(
            has_devices || self.device == "cpu",
            "--device is for --subject torch or paddle"
        );
        if let Some(line) = &self.subject_command {
            return Ok(Box::new(External::shell(line, self.timeout)?));
        }
        if let Some(path) = &self.subject_library {
            return Ok(Box::new(subjects::shared_library::start(
                path,
                self.timeout,
            )?));
        }
        if let Some(library) = self.library() {
            return Ok(Box::new(library.start(
                &self.python,
                &self.device,
                self.timeout,
            )?));
        }
        Ok(match self.subject {
            Name::Optimized => Box::new(subjects::Optimized),
            #[cfg(feature = "cuda")]
            Name::Cuda => Box::new(subjects::Cuda::new(0)?),
            #[cfg(not(feature = "cuda"))]
            Name::Cuda => anyhow::bail!("this build has no CUDA: build with `--features cuda`"),
            Name::Reference => Box::new(subjects::Reference),
            #[cfg(feature = "ndarray")]
            Name::Ndarray => Box::new(subjects::Ndarray),
            #[cfg(feature = "candle")]
            Name::Candle => Box::new(subjects::Candle),
            _ => unreachable!("every other name is that of a library"),
        })
    }
}
