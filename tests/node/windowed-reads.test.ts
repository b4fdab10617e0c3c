import assert from 'node:assert/strict';
import { test } from 'node:test';
import { WindowedReads } from '../../pkg/src/engine/windowed-reads.ts';

test('reads that go backwards close the small gaps between them, and load no byte twice', async () => {
  const file = Uint8Array.from({ length: 10_000 }, (_, index) => index % 251);
  const loads: number[][] = [];
  async function load(start: number, end: number) {
    loads.push([start, end]);
    return file.slice(start, end);
  }
  const reads = new WindowedReads(file.length, load, { small: 10, large: 1000, gap: 100, ahead: 0, kept: 10_000 });
  for (const offset of [9000, 8900, 8950, 8920, 8700, 8780, 8720, 5000]) {
    assert.deepEqual(await reads.readJoined(offset, 5), file.slice(offset, offset + 5));
  }
  assert.deepEqual(loads, [
    [9000, 9010],
    [8900, 9000],
    [8700, 8710],
    [8710, 8900],
    [5000, 5010],
  ]);
});
