//! `include` and `exclude`. Globs are matched a folder at a time, so a folder that cannot match is never listed.

use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};

use crate::model::{Code, Failure, Result};

const ANY_DEPTH: &str = "**";

/// What is left of a glob, from some folder down.
#[derive(Clone)]
struct Rest {
    segments: Arc<[GlobMatcher]>,
    next: usize,
}

impl Rest {
    fn parse(text: &str) -> Result<Self> {
        let is_anchored = text.trim_end_matches('/').contains('/');
        let names = text.split('/').filter(|name| !["", "."].contains(name));
        let all = (!is_anchored).then_some(ANY_DEPTH).into_iter().chain(names);
        let segments = all.chain(text.ends_with('/').then_some(ANY_DEPTH)).map(|name| {
            let glob = GlobBuilder::new(name).backslash_escape(true).empty_alternates(true).build();
            glob.map(|glob| glob.compile_matcher()).map_err(|error| {
                Failure::new(Code::InvalidItem, format!("The glob {text:?} is not valid: {}", error.kind()))
            })
        });
        Ok(Self { segments: segments.collect::<Result<_>>()?, next: 0 })
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.segments[self.next..].iter().map(|segment| segment.glob().glob())
    }

    /// A glob that has matched a folder stands for all that is in it.
    fn matches_all(&self) -> bool {
        self.texts().all(|text| text == ANY_DEPTH)
    }

    /// What may be left of it beneath `name`. With `is_file`, nothing is beneath.
    fn follow(&self, name: &str, is_file: bool, found: &mut Vec<Self>) {
        let mut keep = |next| {
            if !found.iter().any(|rest| rest.next == next && Arc::ptr_eq(&rest.segments, &self.segments)) {
                found.push(Self { next, ..self.clone() });
            }
        };
        if self.matches_all() {
            return keep(self.segments.len());
        }
        for (at, segment) in self.segments.iter().enumerate().skip(self.next) {
            if segment.glob().glob() != ANY_DEPTH {
                if (!is_file || at + 1 == self.segments.len()) && segment.is_match(name) {
                    keep(at + 1);
                }
                return;
            } else if !is_file {
                keep(at);
            }
        }
    }
}

#[derive(Clone)]
pub struct Filter {
    /// `None` includes everything.
    include: Option<Vec<Rest>>,
    exclude: Vec<Rest>,
}

impl Filter {
    pub fn parse(include: &[String], exclude: &[String]) -> Result<Self> {
        let parse = |globs: &[String]| globs.iter().map(|glob| Rest::parse(glob)).collect::<Result<Vec<_>>>();
        Ok(Self { include: Some(parse(include)?).filter(|globs| !globs.is_empty()), exclude: parse(exclude)? })
    }

    /// The filter for what lies beneath an entry, or `None` if nothing of it is wanted.
    pub fn follow(&self, name: &str, is_file: bool) -> Option<Self> {
        let follow = |globs: &Vec<Rest>| {
            let mut found = Vec::new();
            globs.iter().for_each(|glob| glob.follow(name, is_file, &mut found));
            found
        };
        let (include, exclude) = (self.include.as_ref().map(follow), follow(&self.exclude));
        let is_wanted =
            include.as_ref().is_none_or(|globs| !globs.is_empty()) && !exclude.iter().any(Rest::matches_all);
        is_wanted.then_some(Self { include, exclude })
    }

    /// Globs from which `parse` makes this filter again.
    pub fn to_globs(&self) -> (Vec<String>, Vec<String>) {
        let to_glob = |rest: &Rest| match rest.matches_all() {
            true => ANY_DEPTH.to_owned(),
            false => rest.texts().flat_map(|text| ["/", text]).collect(),
        };
        (self.include.iter().flatten().map(to_glob).collect(), self.exclude.iter().map(to_glob).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::Filter;

    const PATHS: [&str; 6] = ["a.csv", "old", "x/b.tsv", "x/old/c.csv", "x/y/d.csv", "x/y/z/e.txt"];

    /// At each folder it goes through `to_globs`, as the retry of a failed folder does.
    fn admits(filter: &Filter, path: &str) -> bool {
        let Some((folder, rest)) = path.split_once('/') else { return filter.follow(path, true).is_some() };
        filter.follow(folder, false).is_some_and(|inner| {
            let (include, exclude) = inner.to_globs();
            assert_eq!(admits(&inner, rest), admits(&Filter::parse(&include, &exclude).unwrap(), rest));
            admits(&inner, rest)
        })
    }

    #[test]
    fn globs_choose_by_name_at_any_depth_or_by_path_from_the_top() {
        for (include, exclude, expected) in [
            ("*.csv", "", "a.csv x/old/c.csv x/y/d.csv"),
            ("/*.csv", "", "a.csv"),
            ("*.{tsv,txt}", "", "x/b.tsv x/y/z/e.txt"),
            ("x/*/*.csv", "", "x/old/c.csv x/y/d.csv"),
            ("x/**/*.t*", "z", "x/b.tsv"),
            ("y", "", "x/y/d.csv x/y/z/e.txt"),
            ("", "old", "a.csv x/b.tsv x/y/d.csv x/y/z/e.txt"),
            ("", "old/ x/y/**", "a.csv old x/b.tsv"),
        ] {
            let globs = |text: &str| text.split_whitespace().map(String::from).collect::<Vec<_>>();
            let filter = Filter::parse(&globs(include), &globs(exclude)).unwrap();
            let admitted: Vec<_> = PATHS.into_iter().filter(|path| admits(&filter, path)).collect();
            assert_eq!(admitted.join(" "), expected, "include {include}, exclude {exclude}");
        }
    }
}
