//! Where `moveSourceTo` puts a file. Paths are the server's.

pub struct Relocation(pub String);

fn names_in(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|byte| *byte == b'/').filter(|name| !matches!(*name, b"" | b"."))
}

fn path_of(is_absolute: bool, names: &[&[u8]]) -> Vec<u8> {
    [if is_absolute { &b"/"[..] } else { b"" }, &names.join(&b'/')].concat()
}

impl Relocation {
    /// The last `depth` names of `path` lead from the listed folder, and are kept beneath the new one.
    pub fn target_of(&self, path: &[u8], depth: u16) -> Vec<u8> {
        self.resolve(path, depth, true)
    }

    /// Whether this folder is the one that files are moved to.
    pub fn is_at(&self, path: &[u8], depth: u16) -> bool {
        self.resolve(path, depth, false) == path_of(path.starts_with(b"/"), &names_in(path).collect::<Vec<_>>())
    }

    fn resolve(&self, path: &[u8], depth: u16, keeps_rest: bool) -> Vec<u8> {
        let mut names: Vec<_> = names_in(path).collect();
        let rest = names.split_off(names.len().saturating_sub(depth.into()));
        if self.0.starts_with('/') {
            names.clear();
        }
        for name in names_in(self.0.as_bytes()) {
            if name != b".." || names.pop_if(|last| *last != b"..").is_none() {
                names.push(name);
            }
        }
        names.extend(rest.into_iter().filter(|_| keeps_rest));
        path_of(self.0.starts_with('/') || path.starts_with(b"/"), &names)
    }
}

#[cfg(test)]
mod tests {
    use super::Relocation;

    #[test]
    fn a_relative_folder_starts_from_the_listed_one() {
        for (folder, path, target) in [
            ("done", "/srv/out/a/f", "/srv/out/done/a/f"),
            ("../done/", "/srv/out/a/f", "/srv/done/a/f"),
            ("/done", "out/a/f", "/done/a/f"),
            ("../../done", "out/a/f", "../done/a/f"),
            ("done", "a/f", "done/a/f"),
        ] {
            assert_eq!(Relocation(folder.into()).target_of(path.as_bytes(), 2), target.as_bytes());
        }
    }

    #[test]
    fn it_is_known_however_it_is_spelt() {
        for folder in ["a/done", "./a/done/", "../out/a/done", "/srv/out/a/done"] {
            let is_at = |path: &str| Relocation(folder.into()).is_at(path.as_bytes(), 2);
            assert!(is_at("/srv/out/a/done/") && !is_at("/srv/out/b/done"), "{folder}");
        }
    }
}
