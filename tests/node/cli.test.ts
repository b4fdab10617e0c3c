import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { convert } from 'lowtorch';
import { parseInput } from '../../pkg/src/cli/inputs.ts';
import { cli, json, lowtorch } from '../support/cli.ts';
import { convnet, fixtures, temporaryFolder } from '../support/fixtures.ts';

const unsupported = join(fixtures, 'api/unsupported.pt2');
const markup = join(fixtures, 'api/markup.pt2');

test('convert writes what the API gives, and nothing else', async () => {
  const folder = temporaryFolder();
  const output = join(folder, 'out.onnx');
  const { onnx, report } = await convert(convnet);
  assert.deepEqual(json('convert', convnet, '-o', output, '--opset', '18'), report);
  assert.deepEqual(readFileSync(output), Buffer.from(await onnx.arrayBuffer()));
  const { stdout, stderr } = lowtorch(0, 'convert', convnet, '--output', output);
  assert.match(stdout, /Wrote .*out\.onnx .*opset 18/);
  assert.equal(stderr, '');
  assert.deepEqual(readdirSync(folder), ['out.onnx']);
  assert.deepEqual(json('run', output).outputs[0].dims.slice(1), [5]);
});

test('a refused model exits with 1, and leaves an existing file alone', () => {
  const folder = temporaryFolder();
  const output = join(folder, 'out.onnx');
  writeFileSync(output, 'precious');
  const { stdout, stderr } = lowtorch(1, 'convert', unsupported, '-o', output, '--json');
  assert.match(stderr, /UNSUPPORTED.*fixture::warp.*fixture::weft/s);
  assert.equal(JSON.parse(stdout).error.code, 'UNSUPPORTED');
  assert.equal(readFileSync(output, 'utf8'), 'precious');
  assert.deepEqual(readdirSync(folder), ['out.onnx']);
  assert.match(lowtorch(1, 'inspect', 'missing.pt2').stderr, /missing\.pt2/);
});

test('run gives the outputs for the stored example inputs', () => {
  assert.deepEqual(json('run', markup).outputs[0].data, [2.5, -3, 1.25]);
  assert.match(lowtorch(0, 'run', markup).stdout, /2\.5000, -3\.0000, 1\.2500\nRan in [\d.]+ ms/);
});

test('inspect marks unsupported operators, and ops lists the supported ones', () => {
  assert.match(lowtorch(0, 'inspect', unsupported).stdout, /fixture::warp +1 +unsupported/);
  assert.equal(json('inspect', convnet).inputs[0].name, 'x');
  const names = json('ops');
  assert.ok(names.includes('aten::conv2d'));
  assert.equal(lowtorch(0, 'ops').stdout, `${names.join('\n')}\n`);
});

test('--input names and fixes sizes, in order', () => {
  const attention = join(fixtures, 'samples/torch-2.16/attention.pt2');
  const { inputs } = json('inspect', attention, '--input', 'int64[2, words]', '--input', 'default');
  assert.deepEqual(inputs, [
    { name: 'ids', type: 'int64', dims: [2, 'words'] },
    { name: 'mask', type: 'bool', dims: [2, 'words'] },
  ]);
  const output = join(temporaryFolder(), 'out.onnx');
  assert.deepEqual(json('convert', convnet, '-o', output, '--input', '[4,3,8,8]').outputs[0].dims, [4, 5]);
  assert.match(lowtorch(1, 'run', convnet, '--input', '16000').stderr, /INVALID_INPUT.*it is a tensor/);
});

test('--input reads tensors and values', () => {
  const texts = ['float32[]', '-1.5', 'true', '"a[1]"'];
  assert.deepEqual(texts.map(parseInput), [
    { type: 'float32', dims: [] },
    { value: -1.5 },
    { value: true },
    { value: 'a[1]' },
  ]);
});

test('--method picks the method', () => {
  assert.equal(json('inspect', convnet, '--method', 'forward').format, 'pt2');
  assert.match(lowtorch(1, 'run', convnet, '--method', 'encode').stderr, /INVALID_INPUT.*encode/);
});

test('a checkpoint is listed, and refused with the way to export', () => {
  const checkpoint = join(fixtures, 'samples/not-models/state_dict.pth');
  assert.match(lowtorch(0, 'inspect', checkpoint).stdout, /head\.weight +float32\[5, 64\]/);
  assert.match(lowtorch(1, 'run', checkpoint).stderr, /NO_GRAPH.*\n {2}model\.eval\(\)\n/);
});

test("a model's names cannot steer the terminal", () => {
  const output = join(temporaryFolder(), 'out.onnx');
  for (const args of [['inspect'], ['run'], ['convert', '-o', output], ['inspect', '--json']]) {
    const { stdout } = lowtorch(0, ...args, markup);
    assert.match(stdout, /<img src=x/);
    assert.doesNotMatch(stdout.replaceAll('\n', ''), /[\p{Cc}\u202e]/u);
  }
  assert.ok(json('inspect', markup).outputs[0].name.includes('\x1b[31m\u202e'));
});

test('wrong usage exits with 2, and says what is wrong', () => {
  const folder = temporaryFolder();
  const usages: [RegExp, ...string[]][] = [
    [/command is missing/],
    [/"export" is not a command/, 'export'],
    [/needs a MODEL/, 'run'],
    [/-o OUT\.onnx/, 'convert', convnet],
    [/whole number/, 'convert', convnet, '-o', join(folder, 'a.onnx'), '--opset', 'new'],
    [/does not exist/, 'convert', convnet, '-o', join(folder, 'no/a.onnx')],
    [/not a regular file/, 'convert', convnet, '-o', folder],
    [/would replace/, 'convert', join(folder, 'a.pt2'), '-o', join(folder, 'a.pt2')],
    [/--input takes/, 'run', convnet, '--input', 'float32[1,-3]'],
    [/--input takes/, 'run', convnet, '--input', 'mean'],
    [/--fast/, 'run', convnet, '--fast'],
    [/did not expect/, 'ops', 'more'],
  ];
  for (const [message, ...args] of usages) assert.match(lowtorch(2, ...args).stderr, message);
});

test('every command has help', () => {
  const overview = lowtorch(0, '--help').stdout;
  const commands = overview.match(/(?<=^ {2})[a-z]+(?= )/gm) ?? [];
  assert.deepEqual(commands.toSorted(), ['convert', 'inspect', 'ops', 'run', 'verify']);
  for (const command of commands) {
    assert.match(lowtorch(0, command, '--help').stdout, new RegExp(`Usage: lowtorch ${command}.*--json`, 's'));
  }
});

test('a reader that stops early causes no error', async () => {
  const child = spawn(process.execPath, [cli, 'ops'], { stdio: ['ignore', 'pipe', 'inherit'] });
  child.stdout.destroy();
  assert.deepEqual(await once(child, 'exit'), [0, null]);
});
