//! What a file's name says that it is.

use url::Url;

use crate::source::Request;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A web page.
    Page,
    /// A program on the server, which may send anything.
    Script,
    /// A well-known format.
    Format,
    /// Any other. Many are no extension at all, as in `/wiki/Node.js` or `/users/j.doe`.
    Unknown,
}

/// In lower case.
pub struct Extension(String);

impl Extension {
    /// Numbers, as in `a.7z.001` and `libc.so.6`, are passed over.
    pub fn of_name(path: &str) -> Option<Self> {
        let (_, extensions) = path.rsplit('/').next()?.split_once('.')?;
        let text = extensions.rsplit('.').find(|text| !text.bytes().all(|byte| byte.is_ascii_digit()))?;
        // `.7z` is one, and the end of `2301.12345v2` is not.
        let is_word = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            && text.bytes().take(2).any(|byte| byte.is_ascii_alphabetic());
        is_word.then(|| Self(text.to_ascii_lowercase()))
    }

    pub fn of_url(url: &Url) -> Option<Self> {
        Self::of_name(url.path())
    }

    /// Those of the item's path and of its URL, in that order.
    pub fn of_item(Request { item, .. }: Request<'_>) -> impl Iterator<Item = Self> {
        item.path.as_deref().and_then(Self::of_name).into_iter().chain(item.location.url().and_then(Self::of_url))
    }

    pub fn as_str(&self) -> &str {
        &self.0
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
            | "safetensors" | "sas7bdat" | "shp" | "sqlite"
            | "bed" | "bin" | "csv" | "dat" | "doc" | "dta" | "fasta" | "fastq" | "geojson" | "gff" | "gml" | "gpx"
            | "ics" | "img" | "ipynb" | "json" | "jsonl" | "kml" | "log" | "mat" | "md5" | "ndjson" | "pem" | "ppt"
            | "rtf" | "sav" | "sha256" | "sig" | "sql" | "srt" | "svg" | "toml" | "tsv" | "txt" | "vcf" | "xls"
            | "xml" | "yaml" | "yml" => Kind::Format,
            _ => Kind::Unknown,
        }
    }
}
