//! The labels of a folder's files, where those can have no attributes: a hidden file that lines are added to.
//! It is not flushed for a download, since a label that is lost costs only a comparison.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::time::Duration;

use cap_fs_ext::MetadataExt;
use cap_std::fs::Dir;
use parking_lot::Mutex;

use super::errors::if_found;
use super::hashes::fingerprint;
use super::label::Label;
use super::opening::{open_options, open_to_write};
use super::spelling::fold;
use super::system;

pub const NAME: &str = ".pooled-download-labels";
const NEXT_NAME: &str = ".pooled-download-labels.new";
const LONGEST_LINE: u64 = 1024;
/// A shorter book is never rewritten. It is about a thousand lines.
const FEW_BYTES: u64 = 150_000;
/// Several runs may note one name at once, and all but one take that back.
const MOST_NOTES_OF_A_NAME: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub struct Note {
    pub label: Label,
    pub is_contested: bool,
}

/// The hashes of a name without its case, and as it is.
type Key = (u64, u64);

fn key_of(name: &str) -> Key {
    (fingerprint(&[&fold(name)]), fingerprint(&[name]))
}

#[derive(Default)]
struct Pages {
    /// The latest last. A name may have several, since a note is made before it is known that its file gets the name.
    notes: HashMap<u64, Vec<(u64, Note)>>,
    /// The file that was read, and how far.
    inode: u64,
    position: u64,
    lines: usize,
    has_been_weighed: bool,
}

#[derive(Default)]
pub struct Book(Mutex<Pages>);

/// It starts on a new line, whatever a crash has left of the one before.
fn line_of((folded, exact): Key, note: Note, stands: bool) -> String {
    let (sign, label) = (if stands { '+' } else { '-' }, hex::encode(note.label.to_bytes()));
    let text = format!("{sign} {folded:016x} {exact:016x} {label} {}", u8::from(note.is_contested));
    format!("\n{text} {:08x}\n", fingerprint(&[&text]) as u32)
}

fn parse(line: &[u8]) -> Option<(Key, Note, bool)> {
    let (text, check) = str::from_utf8(line).ok()?.trim_end().rsplit_once(' ')?;
    let [sign, folded, exact, label, is_contested] = text.split(' ').collect::<Vec<_>>()[..] else { return None };
    let number = |digits| u64::from_str_radix(digits, 16).ok();
    let note = Note { label: Label::parse(&hex::decode(label).ok()?)?, is_contested: is_contested == "1" };
    (number(check)? as u32 == fingerprint(&[text]) as u32).then_some((
        (number(folded)?, number(exact)?),
        note,
        sign == "+",
    ))
}

impl Pages {
    fn take_in(&mut self, (folded, exact): Key, note: Note, stands: bool) {
        let notes = self.notes.entry(folded).or_default();
        if stands {
            notes.push((exact, note));
        } else if let Some(place) = notes.iter().rposition(|other| *other == (exact, note)) {
            notes.remove(place);
        }
        if notes.iter().filter(|(name, _)| *name == exact).count() > MOST_NOTES_OF_A_NAME {
            notes.remove(notes.iter().position(|(name, _)| *name == exact).unwrap_or(0));
        }
        notes.shrink_to_fit();
    }

    /// Reads what has been added, by this process or another.
    fn catch_up(&mut self, dir: &Dir) -> io::Result<()> {
        let metadata = if_found(dir.symlink_metadata(NAME))?.filter(|metadata| metadata.is_file());
        let (inode, length) = metadata.map_or((0, 0), |metadata| (metadata.ino(), metadata.len()));
        if inode != self.inode || length < self.position {
            *self = Self { inode, has_been_weighed: self.has_been_weighed, ..Self::default() };
        }
        if length == self.position {
            return Ok(());
        }
        let (mut reader, mut line) = (BufReader::new(dir.open_with(NAME, &open_options())?), Vec::new());
        reader.seek(SeekFrom::Start(self.position))?;
        // A line without its end may still be being written.
        while reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? as u64 == LONGEST_LINE
            || line.ends_with(b"\n")
        {
            self.position += line.len() as u64;
            if let Some((key, note, stands)) = parse(&line) {
                self.lines += 1;
                self.take_in(key, note, stands);
            }
            line.clear();
        }
        Ok(())
    }

    /// The latest note that describes the file as it is. On some disks a name may have another case by now.
    fn intact(&self, (folded, exact): Key, length: u64, modified: Duration) -> Option<Note> {
        let notes = self.notes.get(&folded)?.iter().filter(|(_, note)| note.label.describes(length, modified));
        notes.max_by_key(|(name, note)| (*name == exact, note.label.modified == modified)).map(|(_, note)| *note)
    }

    /// Once in a run, if most of its lines are of files that have been replaced or are gone.
    fn shorten(&mut self, dir: &Dir) -> io::Result<()> {
        if std::mem::replace(&mut self.has_been_weighed, true) || dir.symlink_metadata(NAME)?.len() < FEW_BYTES {
            return Ok(());
        }
        self.catch_up(dir)?;
        let key = |entry: io::Result<cap_std::fs::DirEntry>| Ok(key_of(&entry?.file_name().to_string_lossy()).0);
        let present: HashSet<u64> = dir.entries()?.map(key).collect::<io::Result<_>>()?;
        let live = || self.notes.iter().filter(|(folded, _)| present.contains(folded));
        if live().map(|(_, notes)| notes.len()).sum::<usize>() * 2 > self.lines {
            return Ok(());
        }
        let lines = live()
            .flat_map(|(folded, notes)| notes.iter().map(|(exact, note)| line_of((*folded, *exact), *note, true)));
        let mut file = open_to_write(dir, NEXT_NAME, open_options().write(true).create(true).truncate(true))?;
        file.write_all(lines.collect::<String>().as_bytes())?;
        drop(file);
        dir.rename(NEXT_NAME, dir, NAME).or_else(|_| dir.remove_file(NEXT_NAME))
    }
}

impl Book {
    /// For a file that has been edited, the latest note of its name.
    pub fn find(&self, dir: &Dir, name: &str, length: u64, modified: Duration) -> io::Result<Option<Note>> {
        let pages = &mut *self.0.lock();
        pages.catch_up(dir)?;
        if pages.notes.is_empty() {
            return Ok(None);
        }
        let key = key_of(name);
        let latest = || pages.notes.get(&key.0)?.iter().rfind(|(name, _)| *name == key.1).map(|(_, note)| *note);
        Ok(pages.intact(key, length, modified).or_else(latest))
    }

    pub fn add(&self, dir: &Dir, name: &str, note: Note) {
        self.append(dir, &line_of(key_of(name), note, true));
    }

    /// For a note whose file has not got the name after all.
    pub fn take_back(&self, dir: &Dir, name: &str, note: Note) {
        self.append(dir, &line_of(key_of(name), note, false));
    }

    /// So that this note alone stands for the name.
    pub fn replace(&self, dir: &Dir, name: &str, note: Note) -> io::Result<()> {
        let (key, pages) = (key_of(name), &mut *self.0.lock());
        pages.catch_up(dir)?;
        let others = pages.notes.get(&key.0).into_iter().flatten().filter(|(exact, _)| *exact == key.1);
        let lines: String =
            others.map(|(_, other)| line_of(key, *other, false)).chain([line_of(key, note, true)]).collect();
        let mut file = open_to_write(dir, NAME, open_options().append(true).create(true))?;
        file.write_all(lines.as_bytes()).and_then(|()| system::flush_file(&file))
    }

    /// If this fails, a later run goes by the file's stamp, or compares its bytes.
    fn append(&self, dir: &Dir, line: &str) {
        // Held to the end, since not every system appends in one step.
        let mut pages = self.0.lock();
        let _ = pages.shorten(dir);
        let file = open_to_write(dir, NAME, open_options().append(true).create(true));
        let _ = file.and_then(|mut file: File| file.write_all(line.as_bytes()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn note(source: u64, length: u64) -> Note {
        Note { label: Label { source, length, ..Label::default() }, is_contested: false }
    }

    fn with_folder(work: impl FnOnce(&Dir)) {
        let path = std::env::temp_dir().join(format!("pooled-download-book-{}", fastrand::u64(..)));
        std::fs::create_dir(&path).unwrap();
        work(&Dir::open_ambient_dir(&path, cap_std::ambient_authority()).unwrap());
        std::fs::remove_dir_all(path).unwrap();
    }

    fn owner(book: &Book, dir: &Dir, name: &str, length: u64) -> Option<u64> {
        book.find(dir, name, length, Duration::ZERO).unwrap().map(|note| note.label.source)
    }

    #[test]
    fn a_file_has_the_note_that_describes_it_and_else_the_latest_that_stands() {
        with_folder(|dir| {
            let (writer, reader) = (Book::default(), Book::default());
            writer.add(dir, "a", note(1, 10));
            assert_eq!(owner(&reader, dir, "a", 99), Some(1));
            writer.add(dir, "a", note(2, 20));
            assert_eq!([10, 20, 99].map(|length| owner(&reader, dir, "a", length)), [Some(1), Some(2), Some(2)]);
            writer.take_back(dir, "a", note(2, 20));
            assert_eq!(
                [("a", 20), ("A", 10), ("A", 20)].map(|(name, length)| owner(&reader, dir, name, length)),
                [Some(1), Some(1), None]
            );
        });
    }

    #[test]
    fn runs_that_lose_a_name_take_back_only_their_own_notes() {
        with_folder(|dir| {
            let book = Book::default();
            (0..3).for_each(|_| book.add(dir, "a", note(1, 10)));
            (0..2).for_each(|_| book.take_back(dir, "a", note(1, 10)));
            assert_eq!(owner(&book, dir, "a", 10), Some(1));
            book.replace(dir, "a", note(2, 20)).unwrap();
            assert_eq!(owner(&book, dir, "a", 10), Some(2));
        });
    }

    #[test]
    fn a_line_that_is_cut_or_damaged_costs_only_itself() {
        with_folder(|dir| {
            let line = line_of(key_of("a"), note(1, 10), true).into_bytes();
            for at in 1..line.len() - 1 {
                let damaged = [&line[..at], &[line[at] ^ 1], &line[at + 1..]].concat();
                for start in [&line[..at], &damaged, &[0; 5000]] {
                    dir.write(NAME, start).unwrap();
                    let book = Book::default();
                    book.add(dir, "b", note(2, 10));
                    assert_eq!(["a", "b"].map(|name| owner(&book, dir, name, 10)), [None, Some(2)], "{at}");
                }
            }
        });
    }

    #[test]
    fn it_sheds_the_lines_of_files_that_are_gone() {
        with_folder(|dir| {
            let book = Book::default();
            (0..2000).for_each(|index| book.add(dir, &index.to_string(), note(index, 1)));
            dir.write("7", "x").unwrap();
            Book::default().add(dir, "new", note(1, 1));
            assert!(dir.metadata(NAME).unwrap().len() < 400);
            assert_eq!(["7", "8", "new"].map(|name| owner(&book, dir, name, 1)), [Some(7), None, Some(1)]);
        });
    }
}
