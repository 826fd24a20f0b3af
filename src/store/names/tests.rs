use std::collections::HashMap;

use fastrand::Rng;

use super::rules::{LONGEST_NAME, Rules, with_suffix, without_suffix};
use super::table::NameTable;
use crate::model::Location;
use crate::store::partial::PREFIX;

const UNIX: Rules = Rules { windows: false };
const WINDOWS: Rules = Rules { windows: true };

fn awkward_text(rng: &mut Rng) -> String {
    let long = "é".repeat(100);
    let pieces = [
        "a", "A", ".", "..", "/", "\\", "%2F", "%5C", "%2e", "%00", "%0A", "%1B", "%FF", "%", "?", "#", ":", " ", "_",
        "%20", "é", "e\u{301}", ".txt", ".tar.gz", "nul", "COM1", "\0", "\n", PREFIX, &long,
    ];
    (0..rng.usize(..5)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

#[track_caller]
fn assert_usable(rules: Rules, name: &str) {
    let is_usable = !matches!(name, "" | "." | "..")
        && name.len() <= LONGEST_NAME
        && !name.contains(|c: char| c.is_control() || c == '/')
        && !name.starts_with(PREFIX)
        && !(rules.windows && (name.contains(['\\', ':', '?']) || name.ends_with(['.', ' ']) || name == "nul"));
    assert!(is_usable, "{name:?}");
}

#[test]
fn any_url_suggestion_or_path_gives_usable_names() {
    let mut rng = Rng::with_seed(1);
    for rules in [UNIX, WINDOWS].repeat(5000) {
        let text = awkward_text(&mut rng);
        let location = Location::parse(&format!("{}{text}", ["http://h/", ""][rng.usize(..2)])).unwrap();
        for name in rules.suggested_name(&text).into_iter().chain([rules.derived_name(&location)]) {
            assert_usable(rules, &with_suffix(&name, rng.u32(..)));
            if name.len() <= LONGEST_NAME {
                assert_usable(rules, &name);
            }
        }
        for part in rules.given_path(&text).iter().flat_map(|path| path.split('/')) {
            assert_usable(rules, part);
        }
    }
}

#[test]
fn listed_names_become_usable_and_stay_distinct() {
    for rules in [UNIX, WINDOWS] {
        let (mut rng, mut originals) = (Rng::with_seed(2), HashMap::new());
        for _ in 0..5000 {
            let mut bytes = awkward_text(&mut rng).into_bytes();
            bytes.extend((rng.u8(..4) == 0).then_some(0xff));
            let name = rules.listed_name(&bytes);
            assert_usable(rules, &name);
            assert_eq!(rules.given_path(&name).as_ref(), Ok(&name));
            assert_eq!(*originals.entry(name).or_insert(bytes.clone()), bytes);
        }
    }
    assert_eq!(UNIX.listed_name(b"100% a%20b:\\"), "100% a%20b:\\");
    assert_eq!(without_suffix(&UNIX.listed_name(b"caf\xe9.txt")).unwrap().0, "caf%E9.txt");
}

#[test]
fn a_suffix_is_recognised_again() {
    for name in ["a", "a.txt", "a-b.tar.gz", ".profile", "a.", "v1.2-final", "a.longer-than-an-extension"] {
        assert_eq!(without_suffix(&with_suffix(name, 0xbeef)), Some((name.into(), 0xbeef)));
    }
    for name in ["a.txt", "a-beef.txt", "a-0000BEEF.txt", "a-+000beef.txt"] {
        assert_eq!(without_suffix(name), None);
    }
}

#[test]
fn case_and_unicode_form_clash_only_where_the_system_folds_them() {
    for folds in [false, true] {
        let mut table = NameTable::new(Some(folds));
        let mut take = |name, owner| table.take(table.key(name), owner, true).is_some();
        assert!(take("a.txt", 1) && take("é", 2));
        assert_eq!([take("A.txt", 3), take("e\u{301}", 4)], [!folds; 2]);
        assert_eq!([take("a.txt", 1), take("a.txt", 5), take("A.txt", 5)], [true, false, false]);
    }
}

#[test]
fn names_that_windows_cannot_have_are_repaired_there() {
    let name = |text| WINDOWS.derived_name(&Location::parse(&format!("http://h/{text}")).unwrap());
    assert_eq!(["con.txt", "a:b", "end.", "com10"].map(name), ["_con.txt", "a_b", "end._", "com10"]);
}
