import assert from 'node:assert/strict';
import { constants } from 'node:buffer';
import { copyFileSync, openAsBlob, readFileSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { convert, type Progress } from 'lowtorch';
import { checkModel } from '../support/cases.ts';
import { CONTRACT, checkFixture } from '../support/contract.ts';
import { convnet, fixtures, samples, temporaryFolder } from '../support/fixtures.ts';
import { refused } from '../support/refusals.ts';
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

test('a Blob of a file is a source', async () => {
  await checkModel(await openAsBlob(convnet), [recorded]);
});

test('a result that no Blob can hold is refused before it is gathered', async () => {
  const folder = temporaryFolder();
  copyFileSync(join(fixtures, 'api/vast.onnx'), join(folder, 'vast.onnx'));
  writeFileSync(join(folder, 'vast.data'), '');
  truncateSync(join(folder, 'vast.data'), 5e9);
  // Node 22 and later have room for it, and are stopped.
  const controller = new AbortController();
  const onProgress = ({ stage }: Progress) => stage === 'writing' && controller.abort();
  const converting = convert(join(folder, 'vast.onnx'), { onProgress, signal: controller.signal });
  if (constants.MAX_LENGTH < 5e9) await refused(converting, 'LIMIT', '5.00 GB', 'convertToStream');
  else await assert.rejects(converting, { name: 'AbortError' });
});

test("a link cannot lead external data out of the model's folder, unless the model links there too", async () => {
  const [folder, external] = [temporaryFolder(), join(fixtures, 'api/external')];
  for (const name of ['a', 'b']) symlinkSync(join(external, name), join(folder, name));
  copyFileSync(join(external, 'model.onnx'), join(folder, 'copy.onnx'));
  await refused(convert(join(folder, 'copy.onnx')), 'INVALID_INPUT', "outside the model's folder");
  // As in Hugging Face's cache.
  symlinkSync(join(external, 'model.onnx'), join(folder, 'linked.onnx'));
  assert.deepEqual((await convert(join(folder, 'linked.onnx'))).report.outputs[0].dims, [2]);
});
