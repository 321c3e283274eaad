//! Finding a model's files.

use std::path::{Path, PathBuf};

use anyhow::Result;

/// `name` in `model`, which is a folder, or the name of a model on the Hugging Face hub.
pub fn locate(model: &str, name: &str) -> Result<PathBuf> {
    if Path::new(model).is_dir() {
        return Ok(Path::new(model).join(name));
    }
    download(model, name)
}

#[cfg(not(feature = "hub"))]
fn download(model: &str, _: &str) -> Result<PathBuf> {
    anyhow::bail!("{model} is not a folder, and the `hub` feature is off")
}

/// Downloads are kept in `target/models`.
#[cfg(feature = "hub")]
fn download(model: &str, name: &str) -> Result<PathBuf> {
    use anyhow::Context;
    use std::{fs, io};
    use ureq::tls::{RootCerts, TlsConfig};

    let folder = Path::new("target/models").join(model.replace('/', "--"));
    let (path, partial) = (folder.join(name), folder.join("partial"));
    if !path.exists() {
        let url = format!("https://huggingface.co/{model}/resolve/main/{name}");
        eprintln!("Downloading {url}");
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .build();
        let response = ureq::get(&url).config().tls_config(tls).build().call();
        let response = response
            .with_context(|| format!("{model} is not a folder, and downloading it failed"))?;
        fs::create_dir_all(&folder)?;
        io::copy(
            &mut response.into_body().into_reader(),
            &mut fs::File::create(&partial)?,
        )?;
        fs::rename(partial, &path)?;
    }
    Ok(path)
}
