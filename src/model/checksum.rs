//! The digests that an item or an answer may come with.

use aws_lc_rs::digest;
use md5::Digest;
use strum::{Display, EnumString};

use super::{Code, Failure, Fault, Result};

/// The strongest is last.
#[derive(Clone, Copy, Debug, Display, EnumString, Eq, Ord, PartialEq, PartialOrd)]
#[strum(serialize_all = "lowercase")]
pub enum Algorithm {
    Md5,
    Sha1,
    Sha256,
    Sha512,
}

impl Algorithm {
    /// In bytes.
    pub fn length(self) -> usize {
        match self {
            Self::Md5 => 16,
            Self::Sha1 => 20,
            Self::Sha256 => 32,
            Self::Sha512 => 64,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Checksum {
    pub algorithm: Algorithm,
    pub digest: Box<[u8]>,
    pub is_from_server: bool,
}

impl Checksum {
    pub fn parse(algorithm: Algorithm, text: &str) -> Result<Self> {
        let digits = algorithm.length() * 2;
        let digest = hex::decode(text.trim()).ok().filter(|digest| digest.len() * 2 == digits).ok_or_else(|| {
            let shown: String = text.chars().take(200).collect();
            Failure::new(
                Code::InvalidItem,
                format!("Expected {algorithm} to be {digits} hexadecimal digits, got {shown:?}"),
            )
        })?;
        Ok(Self { algorithm, digest: digest.into(), is_from_server: false })
    }
}

#[derive(Clone)]
enum Hasher {
    Md5(md5::Md5),
    Sha(Box<digest::Context>),
}

/// Checks bytes against all of an item's checksums, and does nothing if it has none.
#[derive(Clone)]
pub struct Verifier {
    hashers: Vec<(Hasher, Checksum)>,
    /// Of all that it has been given.
    pub length: u64,
}

impl Verifier {
    pub fn new(checksums: &[Checksum]) -> Self {
        let sha = |algorithm| Hasher::Sha(Box::new(digest::Context::new(algorithm)));
        let hasher = |algorithm| match algorithm {
            Algorithm::Md5 => Hasher::Md5(md5::Md5::new()),
            Algorithm::Sha1 => sha(&digest::SHA1_FOR_LEGACY_USE_ONLY),
            Algorithm::Sha256 => sha(&digest::SHA256),
            Algorithm::Sha512 => sha(&digest::SHA512),
        };
        Self {
            hashers: checksums.iter().map(|checksum| (hasher(checksum.algorithm), checksum.clone())).collect(),
            length: 0,
        }
    }

    pub fn update(&mut self, bytes: &[u8]) {
        self.length += bytes.len() as u64;
        for (hasher, _) in &mut self.hashers {
            match hasher {
                Hasher::Md5(hasher) => hasher.update(bytes),
                Hasher::Sha(context) => context.update(bytes),
            }
        }
    }

    pub fn verify(&self) -> Result<()> {
        for (hasher, Checksum { algorithm, digest, is_from_server }) in &self.hashers {
            let actual = match hasher.clone() {
                Hasher::Md5(hasher) => hasher.finalize().to_vec(),
                Hasher::Sha(context) => context.finish().as_ref().to_vec(),
            };
            if actual != **digest {
                // What does not match its server's own word was cut or damaged on the way.
                let (whose, fault) = match is_from_server {
                    true => ("the server's ", Fault::Transient),
                    false => ("", Fault::Permanent),
                };
                let message =
                    format!("Expected {whose}{algorithm} {}, got {}", hex::encode(digest), hex::encode(actual));
                return Err(Failure::new(Code::Checksum, message).with_fault(fault));
            }
        }
        Ok(())
    }
}
