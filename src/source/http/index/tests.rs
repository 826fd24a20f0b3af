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

#[test]
fn a_page_that_is_cut_anywhere_before_its_list_ends_is_not_whole() {
    for end in 0..PAGE.find("</pre>").unwrap() {
        assert!(parse([&PAGE.as_bytes()[..end]]).ok().is_none_or(|it| it.shortfall.is_some()), "{end}");
    }
    let without_end = br#"<title>Index of /pub/</title><ul><li><a href="/">home</a></ul><p><a href="a">a</a>"#;
    assert!(parse([&without_end[..]]).unwrap().shortfall.is_none());
}

#[test]
fn only_a_page_that_names_this_folder_can_show_it_empty() {
    for (title, is_index) in
        [("Index of /pub", true), ("h - /PUB/", true), ("Index of /other/", false), ("Down / back soon /", false)]
    {
        assert_eq!(parse([format!("<title>{title}</title><pre></pre>").as_bytes()]).is_ok(), is_index, "{title}");
    }
}

#[test]
fn an_error_page_is_no_empty_index_and_a_list_needs_no_title() {
    let up = r#"<li><a href="/">Parent Directory</a>"#;
    for (page, is_whole) in [
        ("<h1>Access denied to /pub/</h1></body>".to_owned(), false),
        ("<title>Sign in to see /pub/</title><a href=/sso>Go</a></body>".into(), false),
        (format!("<title>Ours</title><ul>{up}<li><a href=/help>Help</a></ul>"), false),
        ("<title>Index of /pub/</title><ul><li><a href=a>a</a></ul><a rel=next href=?p=2>2</a>".into(), false),
        ("<title>Down</title><ul><li><a href=/>Home</a></ul>".into(), false),
        ("<title>Access denied to /pub/</title><table><tr><td>403</table>".into(), false),
        ("<title>Index of /pub/</title><link rel='Next x' href=?p=2><ul><li><a href=a>a</a></ul>".into(), false),
        (format!("<title>Ours</title><ul>{up}</ul>"), true),
        (format!("<title>Ours</title><ul>{up}<li><a href=LICENSE> LICENSE</a></ul>"), true),
    ] {
        assert_eq!(parse([page.as_bytes()]).is_ok_and(|it| it.shortfall.is_none()), is_whole, "{page}");
    }
}

#[test]
fn a_row_is_one_line_and_its_link_stays_in_the_folder() {
    let page = "<title>Index of /pub/</title><pre>2020-01-01 00:00 5 <a href=a>a</a>
2021-01-01 00:00 99 <a href=..%2Fb>b</a> <a href=c%5C..>c</a></pre>";
    let entries = parse([page.as_bytes()]).unwrap().entries;
    let found: Vec<_> = entries.iter().map(|it| (&it.name[..], it.kind.version().unwrap().length)).collect();
    assert_eq!(found, [(&b"a"[..], None)]);
}

#[test]
fn endless_tags_are_refused_before_they_fill_the_memory() {
    assert!(Page::new(&"https://host/pub/".parse().unwrap()).feed("<a>".repeat(60_000).as_bytes()).is_err());
}
