//! The transcripts of all agents that have ended, compressed, in one file. A file for each would take a block and an
//! inode of its own, and making one can take a millisecond.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

/// The bytes of one slot in the index, which holds where a transcript begins and ends.
const SLOT: u64 = 16;

pub(super) struct Archive {
    /// One gzip member for each transcript.
    pub data: PathBuf,
    index: PathBuf,
}

impl Archive {
    pub fn in_folder(folder: &Path) -> Self {
        Self { data: folder.join("ended.gz"), index: folder.join("ended.index") }
    }

    /// Adds each of `transcripts` under its number. If they must be `durable`, they are on disk when this returns.
    pub fn add(
        &self,
        transcripts: impl Iterator<Item = io::Result<(u64, Box<dyn Read>)>>,
        durable: bool,
    ) -> io::Result<()> {
        let mut data = File::options().append(true).create(true).open(&self.data)?;
        let mut end = data.metadata()?.len();
        let mut slots = vec![];
        for transcript in transcripts {
            let (slot, mut steps) = transcript?;
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            io::copy(&mut steps, &mut encoder)?;
            let member = encoder.finish()?;
            data.write_all(&member)?;
            let start = end;
            end += member.len() as u64;
            slots.push((slot, [start.to_le_bytes(), end.to_le_bytes()].concat()));
        }
        if durable {
            data.sync_data()?;
        }
        let index = File::options().write(true).create(true).truncate(false).open(&self.index)?;
        for (slot, bounds) in slots {
            index.write_all_at(&bounds, slot * SLOT)?;
        }
        if durable {
            index.sync_data()?;
        }
        Ok(())
    }

    /// Where the transcript under `slot` begins and ends, if there is one.
    pub fn find(&self, slot: u64) -> io::Result<Option<(u64, u64)>> {
        let mut bytes = [0; SLOT as usize];
        match File::open(&self.index).and_then(|index| index.read_exact_at(&mut bytes, slot.saturating_mul(SLOT))) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) => return Ok(None),
            read => read?,
        }
        let both = u128::from_le_bytes(bytes);
        let start = both as u64;
        let end = (both >> 64) as u64;
        Ok((start < end).then_some((start, end)))
    }

    /// The transcript under `slot`, if there is one.
    pub fn open(&self, slot: u64) -> io::Result<Option<impl BufRead>> {
        let Some((start, end)) = self.find(slot)? else { return Ok(None) };
        let mut data = File::open(&self.data)?;
        data.seek(SeekFrom::Start(start))?;
        Ok(Some(BufReader::new(GzDecoder::new(data.take(end - start)))))
    }
}
