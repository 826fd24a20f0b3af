//! What a file's name says that it is.

use url::Url;

use crate::source::Request;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A web page.
    Page,
    /// A program on the server, which may send anything.
    Script,
    /// A format that never starts with markup.
    Binary,
    /// Text that might start with markup, or a format that some programs write as HTML.
    Text,
    /// Any other. Many are no extension at all, as in `/wiki/Node.js` or `/users/j.doe`.
    Unknown,
}

/// In lower case.
#[derive(Clone, Copy)]
pub struct Extension {
    letters: [u8; 12],
    length: usize,
}

impl Extension {
    pub fn of_name(name: &str) -> Option<Self> {
        let (_, text) = name.rsplit_once('.')?;
        let is_word = text.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if !is_word || text.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let mut letters = [0; 12];
        letters.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        letters.make_ascii_lowercase();
        Some(Self { letters, length: text.len() })
    }

    pub fn of_url(url: &Url) -> Option<Self> {
        Self::of_name(url.path())
    }

    /// Those of the item's path and of its URL, in that order.
    pub fn of_item(Request { item, .. }: Request<'_>) -> impl Iterator<Item = Self> {
        item.path.as_deref().and_then(Self::of_name).into_iter().chain(item.location.url().and_then(Self::of_url))
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.letters[..self.length]).unwrap_or_default()
    }

    /// Whether it says what the file's bytes are.
    pub fn is_telling(&self) -> bool {
        !matches!(self.kind(), Kind::Script | Kind::Unknown)
    }

    #[rustfmt::skip]
    pub fn kind(&self) -> Kind {
        match self.as_str() {
            "htm" | "html" | "mht" | "mhtml" | "shtml" | "xht" | "xhtml" => Kind::Page,
            "action" | "ashx" | "asp" | "aspx" | "cfm" | "cgi" | "do" | "jsf" | "jsp" | "php" | "phtml" | "pl" => {
                Kind::Script
            }
            "7z" | "br" | "bz2" | "cab" | "gz" | "gzip" | "lz" | "lz4" | "lzma" | "rar" | "svgz" | "tar" | "taz"
            | "tbz2" | "tgz" | "txz" | "xz" | "z" | "zip" | "zst"
            | "apk" | "appimage" | "conda" | "crate" | "deb" | "dmg" | "exe" | "gem" | "iso" | "jar" | "msi"
            | "nupkg" | "qcow2" | "rpm" | "vmdk" | "wasm" | "whl"
            | "docx" | "epub" | "odp" | "ods" | "odt" | "pdf" | "pptx" | "xlsm" | "xlsx"
            | "avif" | "bmp" | "gif" | "heic" | "jp2" | "jpeg" | "jpg" | "png" | "tif" | "tiff" | "webp"
            | "aac" | "avi" | "flac" | "m4a" | "mkv" | "mov" | "mp3" | "mp4" | "ogg" | "opus" | "wav" | "webm"
            | "otf" | "ttf" | "woff" | "woff2"
            | "arrow" | "avro" | "bam" | "ckpt" | "cram" | "dbf" | "dcm" | "feather" | "fits" | "gguf" | "gpkg"
            | "grb" | "grb2" | "grib" | "grib2" | "h5" | "h5ad" | "hdf" | "hdf5" | "he5" | "kmz" | "laz" | "nc"
            | "nc4" | "nii" | "npy" | "npz" | "onnx" | "orc" | "parquet" | "pbf" | "pkl" | "pth" | "rds"
            | "safetensors" | "sas7bdat" | "shp" | "sqlite" => Kind::Binary,
            "bed" | "bin" | "csv" | "dat" | "doc" | "dta" | "fasta" | "fastq" | "geojson" | "gff" | "gml" | "gpx"
            | "ics" | "img" | "ipynb" | "json" | "jsonl" | "kml" | "log" | "mat" | "md5" | "ndjson" | "pem" | "ppt"
            | "rtf" | "sav" | "sha256" | "sig" | "sql" | "srt" | "svg" | "toml" | "tsv" | "txt" | "vcf" | "xls"
            | "xml" | "yaml" | "yml" => Kind::Text,
            _ => Kind::Unknown,
        }
    }
}
