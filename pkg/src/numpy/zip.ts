// fflate unpacks a zip file, but compares no checksum and trusts the sizes.

import { type UnzipFileInfo, unzipSync, ZipPassThrough } from 'fflate';
import { describe, LowtorchError, reasonOf } from '../error.ts';
import { checkSize, damaged, fieldsOf } from './bytes.ts';

const END = 0x06054b50;
const ZIP64_LOCATOR = 0x07064b50;
const ENTRY = 0x02014b50;
const [STORED, DEFLATED] = [0, 8];

/** In the order of the central directory. */
function statedChecksums(zip: Uint8Array): number[] {
  const fields = fieldsOf(zip);
  const u16 = (at: number) => fields.getUint16(at, true);
  const u32 = (at: number) => fields.getUint32(at, true);
  const u64 = (at: number) => Number(fields.getBigUint64(at, true));
  let end = zip.length - 22;
  while (u32(end) !== END) end--;
  let at = end >= 20 && u32(end - 20) === ZIP64_LOCATOR ? u64(u64(end - 12) + 48) : u32(end + 16);
  const checksums = [];
  for (; u32(at) === ENTRY; at += 46 + u16(at + 28) + u16(at + 30) + u16(at + 32)) checksums.push(u32(at + 16));
  return checksums;
}

function checksumOf(bytes: Uint8Array): number {
  const stream = new ZipPassThrough('');
  stream.ondata = () => {};
  stream.push(bytes, true);
  return stream.crc >>> 0;
}

function checkEntries(entries: UnzipFileInfo[], zipBytes: number): void {
  const total = (key: 'size' | 'originalSize') => entries.reduce((sum, entry) => sum + entry[key], 0);
  if (total('size') > zipBytes) throw damaged('the arrays of the .npz file overlap');
  checkSize(total('originalSize'), 'the arrays of the .npz file');
  const odd = entries.find(({ compression }) => compression !== STORED && compression !== DEFLATED);
  if (!odd) return;
  const message = `${describe(odd.name)} has a compression that NumPy does not use. Write the file with numpy.savez.`;
  throw new LowtorchError('UNSUPPORTED', message);
}

/** The name and content of each file, in their order. */
export function unzip(zip: Uint8Array): [string, Uint8Array][] {
  try {
    const entries: UnzipFileInfo[] = [];
    unzipSync(zip, { filter: (entry) => entries.push(entry) < 0 });
    checkEntries(entries, zip.length);
    const checksums = statedChecksums(zip);
    if (checksums.length !== entries.length) throw damaged('the directory of the .npz file is inconsistent');
    const files = unzipSync(zip);
    // Of two files with one name the last counts, as in NumPy.
    const stated = new Map(entries.map(({ name }, index) => [name, checksums[index]]));
    return Array.from(stated, ([name, checksum]) => {
      const content = files[name] as Uint8Array;
      if (checksumOf(content) !== checksum) throw damaged(`${describe(name)} fails its checksum`);
      return [name, content];
    });
  } catch (error) {
    if (error instanceof LowtorchError) throw error;
    throw damaged(`the .npz file is cut off or damaged (${reasonOf(error)})`);
  }
}
