// Takes a model's archive apart, and packs it again.

import { unzipSync, zipSync } from 'fflate';

export type Entries = [name: string, content: Uint8Array][];

const CENTRAL_RECORD = Buffer.from('PK\x01\x02', 'latin1');

export const entriesOf = (zip: Uint8Array): Entries => Object.entries(unzipSync(zip));

export const zipOf = (entries: Entries, level: 0 | 1 | 6 = 0) =>
  Buffer.from(zipSync(Object.fromEntries(entries), { level }));

const changedAsText = (content: Uint8Array, change: (text: string) => string) =>
  Buffer.from(change(Buffer.from(content).toString('latin1')), 'latin1');

const isArchive = ([name, content]: Entries[number]) => name.endsWith('.pt') && content.length > 0;

/** `edit` gets every entry as Latin-1 text, also those of the archives inside. `finish` gets each archive. */
export function edited(
  zip: Uint8Array,
  edit: (text: string, name: string) => string,
  finish = (zip: Buffer) => zip,
): Buffer {
  const entries = entriesOf(zip).map((entry): Entries[number] => {
    const [name, content] = entry;
    if (isArchive(entry)) return [name, edited(content, edit, finish)];
    return [name, changedAsText(content, (text) => edit(text, name))];
  });
  return finish(zipOf(entries));
}

/** As `torch.serialization.set_crc32_options(False)` leaves an archive. It must have no comment. */
export function withoutChecksums(zip: Buffer): Buffer {
  for (let at = zip.readUInt32LE(zip.length - 6); zip.indexOf(CENTRAL_RECORD, at) === at; ) {
    zip.writeUInt32LE(0, at + 16);
    zip.writeUInt32LE(0, zip.readUInt32LE(at + 42) + 14);
    at += 46 + zip.readUInt16LE(at + 28) + zip.readUInt16LE(at + 30) + zip.readUInt16LE(at + 32);
  }
  return zip;
}

/** The archive with another content, as Latin-1 text, in the first entry whose name has this ending. */
export function withEntry(file: Uint8Array, ending: string, change: (old: string) => string, level: 0 | 1 = 0): Buffer {
  const entries = entriesOf(file);
  const entry = entries.find(([name]) => name.endsWith(ending)) as Entries[number];
  entry[1] = changedAsText(entry[1], change);
  return zipOf(entries, level);
}

/** Overwrites what the directory says about the size of an entry. */
export function withSize(file: Buffer, ending: string, field: 'stored' | 'inflated', size: number): Buffer {
  const record = file.lastIndexOf('PK\x01\x02', file.lastIndexOf(`${ending}PK`));
  file.writeUInt32LE(size, record + (field === 'stored' ? 20 : 24));
  return file;
}
