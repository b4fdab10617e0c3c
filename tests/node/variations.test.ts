// Ordinary variations of a file give what the clean file gives.

import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { convert, InferenceSession, inspect, type Source } from 'lowtorch';
import { type Entries, edited, entriesOf, withoutChecksums, zipOf } from '../support/archives.ts';
import { assertMatches, type Case, checkModel, feedsOf, recordOf } from '../support/cases.ts';
import { cli } from '../support/cli.ts';
import { fixtures, temporaryFolder } from '../support/fixtures.ts';

const read = (path: string) => readFileSync(join(fixtures, path));
const caseAt = (path: string): Case => JSON.parse(read(path).toString());
const onnxOf = async (source: Source) => Buffer.from(await (await convert(source)).onnx.arrayBuffer());

async function resultsOf(source: Source) {
  const { size: _, ...info } = await inspect(source);
  // A node's arguments are shown as the file has them, so its device is meant to differ.
  for (const node of info.graph.nodes) node.attributes = node.attributes.filter(({ name }) => name !== 'device');
  const session = await InferenceSession.create(source, { threads: 1 });
  const examples = await session.exampleInputs();
  const outputs = await session.run(examples);
  await session.release();
  return { onnx: await onnxOf(source), info, outputs, examples };
}

/** The same bytes as a path with any name, and as a view into more. */
function sourcesOf(bytes: Uint8Array): Record<string, Source> {
  const folder = temporaryFolder();
  const paths = ['model', 'model.zip', 'modèle 模型.ONNX'].map((name) => [name, join(folder, name)] as const);
  for (const [, path] of paths) writeFileSync(path, bytes);
  const view = Buffer.concat([Buffer.from('PK?'), bytes, Buffer.from('after')]).subarray(3, -5);
  return { ...Object.fromEntries(paths), view, blob: new Blob([view]) };
}

function repacked(zip: Uint8Array): Record<string, Source> {
  const entries = entriesOf(zip);
  const isFlat = entries.some(([name]) => !name.includes('/'));
  const under = (root: string): Entries =>
    entries.map(([name, content]) => [root + (isFlat ? name : name.slice(name.indexOf('/') + 1)), content]);
  const junk = (...names: string[]): Entries => names.map((name) => [name, Buffer.from(name.endsWith('/') ? '' : 'x')]);
  const doubles = under('a/').map(([name]) => name.replace(/[^/]*$/, '._$&'));
  return {
    'no root': zipOf(under('')),
    'non-ASCII root': zipOf(under('模型 (é)/')),
    'nested root': zipOf(under('./Downloads/data/')),
    'deflated and reordered': zipOf([...junk('a/', 'a/data/'), ...under('a/').reverse()], 6),
    macOS: zipOf([...under('a/'), ...junk('.DS_Store', ...doubles.map((name) => `__MACOSX/${name}`))], 6),
    AppleDouble: zipOf([...junk('._a', ...doubles), ...under('a/')]),
    Windows: zipOf([...under('a/'), ...junk('Thumbs.db', 'desktop.ini', 'README.txt')].map(withBackslashes)),
    'no checksums': edited(zip, (text) => text, withoutChecksums),
  };
}

const withBackslashes = ([name, content]: Entries[number]): Entries[number] => [name.replaceAll('/', '\\'), content];

/** Rewrites the devices in the JSON, the pickles and the code, as PyTorch writes them for a GPU. */
function fromGpu(zip: Uint8Array): Buffer {
  const result = edited(zip, (text, name) => {
    if (name.endsWith('.json')) return text.replaceAll('"type": "cpu", "index": null', '"type": "cuda", "index": 0');
    if (name.endsWith('.pkl')) return text.replaceAll('X\x03\0\0\0cpu', 'X\x06\0\0\0cuda:0');
    return name.endsWith('.py')
      ? text.replace(/device=(None|torch\.device\("cpu"\))/g, 'device=torch.device("cuda:0")')
      : text;
  });
  assert.ok(result.includes('cuda:0'));
  return result;
}

for (const name of ['2.4/attention.pt2', '2.8/attention.pt2', '2.16/attention.pt2', '2.15/attention.traced.pt']) {
  test(`torch-${name} renamed, packed again, or saved from a GPU`, async () => {
    const clean = read(`samples/torch-${name}`);
    const wanted = await resultsOf(clean);
    for (const [how, source] of Object.entries({ ...sourcesOf(clean), ...repacked(clean), gpu: fromGpu(clean) })) {
      const got = await resultsOf(source).catch((error) => assert.fail(`${how}: ${error.message}`));
      assert.deepEqual(got, wanted, how);
    }
  });
}

test('an ONNX file under any name', async () => {
  const clean = await onnxOf(read('variations/clean.pt2'));
  const wanted = await resultsOf(clean);
  for (const [how, source] of Object.entries(sourcesOf(clean))) {
    assert.deepEqual(await resultsOf(source), wanted, how);
  }
});

test('channels-last, overlapping storage and missing checksums change no byte', async () => {
  const recorded = caseAt('variations/clean.json');
  for (const name of [
    'channels-last.pt2',
    'channels-last.pt',
    'overlapping.pt2',
    'overlapping.pt',
    'no-checksums.pt2',
  ]) {
    const [file, clean] = [read(`variations/${name}`), read(`variations/clean.${name.split('.')[1]}`)];
    assert.deepEqual(await onnxOf(file), await onnxOf(clean), name);
    assert.deepEqual((await inspect(file)).weights, (await inspect(clean)).weights, name);
    await checkModel(file, [recorded]);
  }
});

test('non-ASCII names stay, and only an output named as an input gets a number', async () => {
  const recorded = caseAt('variations/names.json');
  const wanted = recorded.outputs.map((output) => (output.name === 'x' ? { ...output, name: 'x_2' } : output));
  const files = [read('variations/names.pt2'), read('variations/names.pt')];
  for (const file of [...files, ...(await Promise.all(files.map(onnxOf)))]) {
    const session = await InferenceSession.create(file);
    assertMatches(recordOf(session.outputNames, await session.run(feedsOf(recorded))), wanted);
    const inspected = (await inspect(file)).outputs.map(({ name }) => name);
    assert.deepEqual(inspected, session.outputNames);
    await session.release();
  }
});

test('another process gives the same bytes, with relaxed SIMD too', async () => {
  // Node 20 has relaxed SIMD only behind this flag.
  const flag = '--experimental-wasm-relaxed-simd';
  const flags = spawnSync(process.execPath, [flag, '--eval', '0']).status === 0 ? [flag] : [];
  const [model, output] = [join(fixtures, 'variations/clean.pt2'), join(temporaryFolder(), 'out.onnx')];
  execFileSync(process.execPath, [...flags, cli, 'convert', model, '-o', output]);
  assert.deepEqual(readFileSync(output), await onnxOf(model));
});
