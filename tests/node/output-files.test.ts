// What `lowtorch convert` leaves on disk.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, readdirSync, readFileSync, truncateSync, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { checkModel } from '../support/cases.ts';
import { cli, lowtorchIn } from '../support/cli.ts';
import { convnet, fixtures, temporaryFolder } from '../support/fixtures.ts';

test('external data is written beside the model, and never over a file that the source needs', async () => {
  const folder = temporaryFolder();
  const lowtorch = lowtorchIn(folder);
  const split = ['--use-external-data', '--external-data-name'];
  lowtorch(0, 'convert', convnet, '-o', 'a.onnx', ...split, 'weights.bin');
  for (const name of ['weights.bin', 'a.onnx', 'b.onnx']) {
    lowtorch(2, 'convert', 'a.onnx', '-o', 'b.onnx', ...split, name);
  }
  lowtorch(2, 'convert', 'a.onnx', '-o', 'weights.bin');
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
