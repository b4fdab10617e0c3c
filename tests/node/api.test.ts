import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { convert, InferenceSession } from 'lowtorch';
import { checkModel, feedsOf } from '../support/cases.ts';
import { CONTRACT, checkFixture, refused } from '../support/contract.ts';
import { convnet, fixtures, samples } from '../support/fixtures.ts';
import { serve } from '../support/server.ts';

const server = await serve(fixtures);
after(server.close);
const recorded = JSON.parse(readFileSync(`${convnet}.json`, 'utf8'));

for (const [name, check] of Object.entries(CONTRACT)) test(name, () => check(server.url));
for (const sample of samples) test(`${sample} matches PyTorch`, () => checkFixture(server.url + sample));

test('a path, a file URL and a view into a Buffer are sources', async () => {
  const view = Buffer.concat([Buffer.from('before'), readFileSync(convnet), Buffer.from('after')]).subarray(6, -5);
  const url = pathToFileURL(convnet);
  for (const source of [convnet, url, url.href, view]) await checkModel(source, [recorded]);
});

test('a path that cannot be read is named', async () => {
  await refused(convert('no/such.pt2'), 'INVALID_INPUT', 'no/such.pt2', 'no such file');
  await refused(convert(fixtures), 'INVALID_INPUT', fixtures, 'directory');
});

test('a trap is INTERNAL, ends older sessions clearly, and the next call works', async (t) => {
  const older = await InferenceSession.create(convnet);
  // The wasm reads the clock in every job, so this unwinds through its frames as a trap does.
  const clock = t.mock.method(performance, 'now', () => {
    throw new WebAssembly.RuntimeError('unreachable');
  });
  await refused(convert(readFileSync(convnet)), 'INTERNAL', 'unreachable');
  clock.mock.restore();
  await checkModel(convnet, [recorded]);
  await refused(older.run(feedsOf(recorded)), 'INTERNAL', 'new session');
  await assert.doesNotReject(older.release());
});
