use std::collections::HashMap;

use fastrand::Rng;

use super::{LONGEST_NAME, Names, Rules};
use crate::directory::partial::PREFIX;
use crate::item::Source;

const LINUX: Rules = Rules { folds: false, windows: false };
const MACOS: Rules = Rules { folds: true, windows: false };
const WINDOWS: Rules = Rules { folds: true, windows: true };

fn name_all(rules: Rules, items: &[(String, Option<String>)]) -> Vec<Option<String>> {
    let mut names = Names { rules, ..Names::default() };
    let claim = |(url, path): &(String, Option<String>)| names.claim(&Source::parse(url).unwrap(), path.as_deref());
    items.iter().map(claim).map(|claim| claim.ok().map(|claim| claim.path)).collect()
}

fn name_urls(rules: Rules, urls: &[&str]) -> Vec<String> {
    let items: Vec<_> = urls.iter().map(|url| (format!("http://h/{url}"), None)).collect();
    name_all(rules, &items).into_iter().flatten().collect()
}

fn awkward_text(rng: &mut Rng) -> String {
    let long = "é".repeat(100);
    let pieces = [
        "a", "A", ".", "..", "/", "\\", "%2F", "%5C", "%2e", "%00", "%0A", "%1B", "%FF", "%", "?", "#", ":", " ",
        "%20", "é", "e\u{301}", ".txt", ".tar.gz", "nul", "COM1", "\0", PREFIX, &long,
    ];
    (0..rng.usize(..5)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

#[test]
fn any_list_gets_safe_distinct_and_repeatable_names() {
    for seed in 0..600 {
        let mut rng = Rng::with_seed(seed);
        let rules = [LINUX, MACOS, WINDOWS][seed as usize % 3];
        let mut item = || {
            let start = ["http://a/", "http://b/x/", ""][rng.usize(..3)];
            (start.to_owned() + &awkward_text(&mut rng), (rng.u8(..3) == 0).then(|| awkward_text(&mut rng)))
        };
        let items: Vec<_> = (0..60).map(|_| item()).collect();
        let paths = name_all(rules, &items);
        assert_eq!(paths, name_all(rules, &items), "seed {seed}");

        let mut owners = HashMap::new();
        for ((url, given), path) in items.iter().zip(&paths) {
            let Some(path) = path else {
                assert!(given.is_some(), "seed {seed}: {url:?} got no name");
                continue;
            };
            for part in path.split('/') {
                let is_usable = !matches!(part, "" | "." | "..")
                    && part.len() <= LONGEST_NAME
                    && !part.contains(char::is_control)
                    && !part.starts_with(PREFIX)
                    && !(rules.windows
                        && (part.contains(['\\', ':', '?']) || part.ends_with(['.', ' ']) || part == "nul"));
                assert!(is_usable && (given.is_some() || part == path), "seed {seed}: {path:?}");
            }
            let identity = Source::parse(url).unwrap().identity().to_owned();
            assert_eq!(*owners.entry(rules.fold(path)).or_insert(identity.clone()), identity, "seed {seed}: {path:?}");
        }
        for path in owners.keys() {
            assert!(
                path.match_indices('/').all(|(end, _)| !owners.contains_key(&path[..end])),
                "seed {seed}: {path:?}"
            );
        }
    }
}

#[test]
fn case_and_unicode_form_clash_only_where_the_system_folds_them() {
    let urls = ["a.txt", "A.txt", "%C3%A9", "e%CC%81"];
    assert_eq!(name_urls(LINUX, &urls), ["a.txt", "A.txt", "é", "e\u{301}"]);
    let folded = name_urls(MACOS, &urls);
    assert!(folded[1].starts_with("A-") && folded[3].starts_with("e\u{301}-"), "{folded:?}");
}

#[test]
fn names_that_windows_cannot_have_are_repaired_there() {
    assert_eq!(name_urls(WINDOWS, &["con.txt", "a:b", "end.", "com10"]), ["_con.txt", "a_b", "end._", "com10"]);
}
