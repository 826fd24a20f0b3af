//! The digests that an item may come with.

use aws_lc_rs::digest;
use md5::Digest;
use strum::{Display, EnumString};

use super::{Code, Failure, Result};

#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq)]
#[strum(serialize_all = "lowercase")]
pub enum Algorithm {
    Md5,
    Sha1,
    Sha256,
    Sha512,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Checksum {
    pub algorithm: Algorithm,
    pub digest: Box<[u8]>,
}

impl Checksum {
    pub fn parse(algorithm: Algorithm, text: &str) -> Result<Self> {
        let digits = match algorithm {
            Algorithm::Md5 => 32,
            Algorithm::Sha1 => 40,
            Algorithm::Sha256 => 64,
            Algorithm::Sha512 => 128,
        };
        let digest = hex::decode(text.trim()).ok().filter(|digest| digest.len() * 2 == digits).ok_or_else(|| {
            let shown: String = text.chars().take(200).collect();
            Failure::new(
                Code::InvalidItem,
                format!("Expected {algorithm} to be {digits} hexadecimal digits, got {shown:?}"),
            )
        })?;
        Ok(Self { algorithm, digest: digest.into() })
    }
}

#[derive(Clone)]
enum Hasher {
    Md5(md5::Md5),
    Sha(Box<digest::Context>),
}

/// Checks bytes against all of an item's checksums, and does nothing if it has none.
#[derive(Clone)]
pub struct Verifier(Vec<(Hasher, Checksum)>);

impl Verifier {
    pub fn new(checksums: &[Checksum]) -> Self {
        let sha = |algorithm| Hasher::Sha(Box::new(digest::Context::new(algorithm)));
        let hasher = |algorithm| match algorithm {
            Algorithm::Md5 => Hasher::Md5(md5::Md5::new()),
            Algorithm::Sha1 => sha(&digest::SHA1_FOR_LEGACY_USE_ONLY),
            Algorithm::Sha256 => sha(&digest::SHA256),
            Algorithm::Sha512 => sha(&digest::SHA512),
        };
        Self(checksums.iter().map(|checksum| (hasher(checksum.algorithm), checksum.clone())).collect())
    }

    pub fn update(&mut self, bytes: &[u8]) {
        for (hasher, _) in &mut self.0 {
            match hasher {
                Hasher::Md5(hasher) => hasher.update(bytes),
                Hasher::Sha(context) => context.update(bytes),
            }
        }
    }

    pub fn verify(&self) -> Result<()> {
        for (hasher, Checksum { algorithm, digest }) in &self.0 {
            let actual = match hasher.clone() {
                Hasher::Md5(hasher) => hasher.finalize().to_vec(),
                Hasher::Sha(context) => context.finish().as_ref().to_vec(),
            };
            if actual != **digest {
                let message = format!("Expected {algorithm} {}, got {}", hex::encode(digest), hex::encode(actual));
                return Err(Failure::new(Code::Checksum, message));
            }
        }
        Ok(())
    }
}
