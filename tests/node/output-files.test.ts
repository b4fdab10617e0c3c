// What `lowtorch convert` leaves on disk.

import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, readdirSync, readFileSync, truncateSync, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { root } from '../../scripts/setup/shell.ts';
import { checkModel } from '../support/cases.ts';
import { convnet, fixtures, temporaryFolder } from '../support/fixtures.ts';

const cli = join(root, 'pkg/dist/cli.js');
const convert = (cwd: string, ...args: string[]) =>
  spawnSync(process.execPath, [cli, 'convert', ...args], { cwd, encoding: 'utf8' });

test('external data is written beside the model, and never over a file that the source needs', async () => {
  const folder = temporaryFolder();
  const split = ['--use-external-data', '--external-data-name'];
  assert.equal(convert(folder, convnet, '-o', 'a.onnx', ...split, 'weights.bin').status, 0);
  for (const name of ['weights.bin', 'a.onnx', 'b.onnx']) {
    assert.equal(convert(folder, 'a.onnx', '-o', 'b.onnx', ...split, name).status, 2, name);
  }
  assert.equal(convert(folder, 'a.onnx', '-o', 'weights.bin').status, 2);
  assert.deepEqual(readdirSync(folder), ['a.onnx', 'weights.bin']);
  await checkModel(join(folder, 'a.onnx'), [JSON.parse(readFileSync(`${convnet}.json`, 'utf8'))]);
});

test('Ctrl-C while writing leaves the old files as they were, and no others', async () => {
  const [source, folder] = [temporaryFolder(), temporaryFolder()];
  copyFileSync(join(fixtures, 'api/vast.onnx'), join(source, 'vast.onnx'));
  writeFileSync(join(source, 'vast.data'), '');
  truncateSync(join(source, 'vast.data'), 5e9);
  const old = ['out.onnx', 'out.onnx.data'];
  for (const name of old) writeFileSync(join(folder, name), name);
  const watcher = watch(folder);
  const child = spawn(process.execPath, [cli, 'convert', join(source, 'vast.onnx'), '-o', 'out.onnx'], { cwd: folder });
  watcher.once('change', () => child.kill('SIGINT'));
  const [, signal] = await once(child, 'exit').finally(() => watcher.close());
  assert.equal(signal, 'SIGINT');
  assert.deepEqual(
    readdirSync(folder).map((name) => readFileSync(join(folder, name), 'utf8')),
    old,
  );
});
