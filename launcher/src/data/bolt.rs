//! Reads one small bucket of a bbolt file. Whatever is damaged or too large reads as nothing.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

const MAGIC: u32 = 0xed0c_daed;
const BRANCH: u16 = 1;
const LEAF: u16 = 2;
/// The size of a page's header, of each of its elements, and of a bucket's header.
const UNIT: usize = 16;
/// For one bucket. A member's entry has about 200 bytes.
const BYTE_LIMIT: usize = 4 << 20;

pub type Entry = (Vec<u8>, Vec<u8>);

pub struct Database {
    file: File,
    page_size: usize,
    root: u64,
    /// Up to the last page that was ever used.
    pub size: u64,
}

fn bytes<const N: usize>(page: &[u8], at: usize) -> Option<[u8; N]> {
    page.get(at..)?.first_chunk().copied()
}

fn size(page: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_ne_bytes(bytes(page, at)?) as usize)
}

impl Database {
    pub fn open(path: &Path) -> Option<Self> {
        let file = File::open(path).ok()?;
        // Its transaction, its page size, its root and its number of pages.
        let meta = |offset: usize| {
            let mut page = [0; 80];
            file.read_exact_at(&mut page, offset as u64).ok()?;
            let number = |at| bytes(&page, at).map(u64::from_ne_bytes);
            (bytes(&page, 16)? == MAGIC.to_ne_bytes()).then_some((
                number(64)?,
                size(&page, 24)?,
                number(32)?,
                number(56)?,
            ))
        };
        // bbolt can do with either of the two.
        let first = meta(0);
        let (_, page_size, root, pages) = first.max(meta(first.map_or(4096, |first| first.1)))?;
        let size = pages.saturating_mul(page_size as u64);
        (512..=BYTE_LIMIT).contains(&page_size).then_some(Self { file, page_size, root, size })
    }

    pub fn buckets(&self) -> Option<Vec<Entry>> {
        let mut budget = BYTE_LIMIT;
        self.entries(self.page(self.root, &mut budget)?, &mut budget)
    }

    pub fn bucket(&self, name: &str) -> Option<Vec<Entry>> {
        let (buckets, mut budget) = (self.buckets()?, BYTE_LIMIT);
        let (_, header) = buckets.into_iter().find(|(key, _)| key == name.as_bytes())?;
        let page = match u64::from_ne_bytes(bytes(&header, 0)?) {
            0 => header.get(UNIT..)?.to_vec(),
            root => self.page(root, &mut budget)?,
        };
        self.entries(page, &mut budget)
    }

    fn page(&self, id: u64, budget: &mut usize) -> Option<Vec<u8>> {
        let (offset, mut header) = (id.checked_mul(self.page_size as u64)?, [0; UNIT]);
        self.file.read_exact_at(&mut header, offset).ok()?;
        let length = size(&header, 12)?.checked_add(1)?.checked_mul(self.page_size)?;
        *budget = budget.checked_sub(length)?;
        let mut page = vec![0; length];
        self.file.read_exact_at(&mut page, offset).ok().map(|()| page)
    }

    fn entries(&self, root: Vec<u8>, budget: &mut usize) -> Option<Vec<Entry>> {
        let (mut pages, mut entries) = (vec![root], Vec::new());
        while let Some(page) = pages.pop() {
            let [kind, count] = [bytes(&page, 8)?, bytes(&page, 10)?].map(u16::from_ne_bytes);
            for index in 1..=usize::from(count) {
                let element = page.get(index * UNIT..)?;
                match kind {
                    BRANCH => {
                        pages.push(self.page(u64::from_ne_bytes(bytes(element, 8)?), budget)?)
                    }
                    LEAF => {
                        let content = element.get(size(element, 4)?..)?;
                        let (key, rest) = content.split_at_checked(size(element, 8)?)?;
                        let value = rest.get(..size(element, 12)?)?;
                        *budget = budget.checked_sub(key.len() + value.len())?;
                        entries.push((key.to_vec(), value.to_vec()));
                    }
                    _ => return None,
                }
            }
        }
        Some(entries)
    }
}
