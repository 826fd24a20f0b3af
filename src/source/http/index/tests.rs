use super::page::Page;
use crate::model::Result;
use crate::source::Listing;
use crate::test_settings::setting;

const PAGE: &str = r#"<html><head><title>Index of /pub/</title><script>x = "</b><a href=no>"</script></head><body>
<!-- </i><a href="hidden"> --><pre><a href="../">../</a><a href="?C=N;O=D">Name</a>
<a href="a%20b&amp;c.csv">a b&amp;c..&gt;</a>   03-Feb-2020 04:05    1234
<a href="/pub/sub/">sub/</a>   03-Feb-2020 04:05    -
<a href="big">big</a>   2020-02-03 04:05  1.2M
<a href="unit">unit</a>   2020-02-03 04:05  12 KB
<a href="sub/deep.txt">x</a><a href="https://other/pub/x">x</a><a href="/public/x">x</a><a href="mailto:a@b">x</a>
</pre></body></html>"#;

fn parse<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Result<Listing> {
    let mut page = Page::new(&"https://host/pub/".parse().unwrap());
    pieces.into_iter().try_for_each(|piece| page.feed(piece).map(drop))?;
    page.finish()
}

#[test]
fn the_entries_are_the_same_wherever_the_page_is_cut_into_pieces() {
    for size in 1..PAGE.len() {
        let Listing { entries, shortfall, .. } = parse(PAGE.as_bytes().chunks(size)).unwrap();
        let found = entries.iter().map(|it| (str::from_utf8(&it.name).unwrap(), it.kind.version().map(|it| it.length)));
        let expected = [("a b&c.csv", Some(Some(1234))), ("big", Some(None)), ("sub", None), ("unit", Some(None))];
        assert_eq!(found.collect::<Vec<_>>(), expected, "pieces of {size}");
        assert!(shortfall.is_none());
    }
}

#[test]
fn a_damaged_page_gives_no_name_that_leads_out_of_its_folder() {
    for seed in 0..setting("FUZZ_CASES", 2000) {
        let (mut rng, mut page) = (fastrand::Rng::with_seed(seed), PAGE.as_bytes().to_vec());
        for _ in 0..rng.usize(1..20) {
            let at = rng.usize(..page.len());
            page[at] = if rng.bool() { rng.u8(..) } else { page[rng.usize(..page.len())] };
        }
        for entry in parse(page.chunks(rng.usize(1..200))).into_iter().flat_map(|listing| listing.entries) {
            assert!(!matches!(&entry.name[..], b"" | b"." | b".."), "seed {seed}");
        }
    }
}
