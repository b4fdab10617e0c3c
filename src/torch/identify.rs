//! Tells what a file is by its content, and names the kinds that hold no model we can read.

use std::rc::Rc;

use super::Checkpoint;
use super::archive::Archive;
use super::pt2::{FLAT_PROGRAM, Program};
use super::script::Script;
use crate::error::{Result, bail, error};
use crate::host::Host;
use crate::tensor::{Origin, Stored};

const LEGACY_SAVE: &[u8] = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
pub(super) const HOW_TO_EXPORT: &str = "Export the model in Python:
  model.eval()
  program = torch.export.export(model, (example_input,))
  torch.export.save(program, \"model.pt2\")\n";

/// The signatures of containers other than zip, each with its offset.
const PACKED: &[(usize, &[u8], &str)] = &[
    (0, b"\x1f\x8b", "gzip"),
    (0, b"BZh", "bzip2"),
    (0, b"\xfd7zXZ\0", "xz"),
    (0, b"\x28\xb5\x2f\xfd", "Zstandard"),
    (0, b"7z\xbc\xaf", "7z"),
    (0, b"Rar!", "RAR"),
    (257, b"ustar", "tar"),
];
const DOWNLOAD_AGAIN: &str = "Download it again from the link to the raw file";

pub enum Identified {
    Pt2(Box<Program>),
    Script(Box<Script>),
    Checkpoint(Checkpoint),
    /// Nothing that PyTorch or a failed download would leave. ONNX files have no signature, so it
    /// may be one.
    Other,
}

pub async fn identify(host: &Host) -> Result<Identified> {
    let size = host.model_size();
    let head = host.read(0, size.min(512)).await?;
    let text = String::from_utf8_lossy(&head)
        .trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n'])
        .to_ascii_lowercase();
    match &head[..] {
        [] => bail!(NotAModel, "the file is empty. Download or copy it again"),
        // First, since the length that it starts with may look like any signature.
        &[a, b, c, d, 0, 0, 0, 0, b'{', b'"' | b'}', ..] => {
            Ok(Identified::Checkpoint(Checkpoint::Safetensors {
                header_bytes: u32::from_le_bytes([a, b, c, d]).into(),
            }))
        }
        [b'P', b'K', ..] => {
            let whole = Rc::new(Stored::plain("the file".into(), Origin::Model, 0, size));
            identify_archive(host, Archive::open(host, &whole).await?).await
        }
        _ if text.starts_with("version https://git-lfs") => {
            bail!(
                NotAModel,
                "the file is a Git LFS pointer and not the model. Fetch the model with `git lfs \
                 pull`"
            )
        }
        _ if text.starts_with("<!doctype") || text.starts_with("<html") => {
            bail!(NotAModel, "the file is a web page and not a model. {DOWNLOAD_AGAIN}")
        }
        _ if head.starts_with(LEGACY_SAVE) => Ok(Identified::Checkpoint(Checkpoint::Legacy)),
        [_, _, _, _, b'P', b'T', b'M', b'F', ..] => {
            Err(error!(Unsupported, "the file is a flatbuffer module for PyTorch Mobile. ")
                .followed_by(HOW_TO_EXPORT))
        }
        _ if text.starts_with(['<', '{', '[']) => {
            let kind = if text.starts_with('<') { "XML or HTML" } else { "JSON" };
            bail!(
                NotAModel,
                "the file is {kind}, as a server's error would be, and not a model. \
                 {DOWNLOAD_AGAIN}"
            )
        }
        _ => match PACKED
            .iter()
            .find(|(at, sign, _)| head.get(*at..).is_some_and(|rest| rest.starts_with(sign)))
        {
            Some((.., kind)) => {
                bail!(
                    NotAModel,
                    "the file is packed with {kind}. If it contains a model, unpack it first"
                )
            }
            None => Ok(Identified::Other),
        },
    }
}

async fn identify_archive(host: &Host, archive: Archive) -> Result<Identified> {
    let has_folder = |folder: &str| archive.names().any(|name| name.starts_with(folder));
    if archive.has(FLAT_PROGRAM) || (archive.has("archive_format") && has_folder("models/")) {
        Ok(Identified::Pt2(Box::new(Program::read(host, archive).await?)))
    } else if has_folder("data/aotinductor/") {
        Err(error!(NoGraph, "the file holds native code from AOTInductor, but no graph. ")
            .followed_by(HOW_TO_EXPORT))
    } else if archive.has("data.pkl") && has_folder("code/") {
        Ok(Identified::Script(Box::new(Script::read(host, archive).await?)))
    } else if archive.has("data.pkl") {
        Ok(Identified::Checkpoint(Checkpoint::Zip(Box::new(archive))))
    } else {
        bail!(
            NotAModel,
            "the file is a zip archive, but not one that PyTorch wrote. If it contains a model, \
             unpack it first"
        )
    }
}
