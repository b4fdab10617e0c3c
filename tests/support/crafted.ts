// Makes model files that no exporter would write.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { unzipSync, zipSync } from 'fflate';
import { fixtures } from './fixtures.ts';
import { message, repeated, tagged } from './onnx-file.ts';

export const sample = (name: string) => readFileSync(join(fixtures, 'samples', name));

/** The archive with another content, as Latin-1 text, in the first entry whose name has this ending. */
export function withEntry(file: Uint8Array, ending: string, change: (old: string) => string, level: 0 | 1 = 0): Buffer {
  const entries = unzipSync(file);
  const name = Object.keys(entries).find((own) => own.endsWith(ending)) ?? '';
  const content = Buffer.from(change(Buffer.from(entries[name] as Uint8Array).toString('latin1')), 'latin1');
  return Buffer.from(zipSync({ ...entries, [name]: content }, { level }));
}

/** Overwrites what the directory says about the size of an entry. */
export function withSize(file: Buffer, ending: string, field: 'stored' | 'inflated', size: number): Buffer {
  const record = file.lastIndexOf('PK\x01\x02', file.lastIndexOf(`${ending}PK`));
  file.writeUInt32LE(size, record + (field === 'stored' ? 20 : 24));
  return file;
}

/** TorchScript whose `forward` takes a tensor `x`, and has these lines. */
export function scripted(...lines: string[]): Buffer {
  const head = 'class Loop(Module):\n  def forward(self: __torch__.Loop, x: Tensor) -> Tensor:';
  return withEntry(sample('torch-2.15/loop.scripted.pt'), '__torch__.py', () => [head, ...lines].join('\n    '));
}

export function node(operator: string, inputs: string[], output: string, ...attributes: Buffer[]): Buffer {
  return message([...repeated(1, inputs), ...tagged({ 2: output, 4: operator }), ...repeated(5, attributes)]);
}

export const integerAttribute = (name: string, value: number) => message(tagged({ 1: name, 3: value, 20: 2 }));
export const graphAttribute = (name: string, body: Buffer) => message(tagged({ 1: name, 6: body, 20: 5 }));

/** A value of float32. */
export function value(name: string, dims: number[] = [4]): Buffer {
  const sizes = dims.map((size) => message([[1, size]]));
  return message(tagged({ 1: name, 2: message([[1, message(tagged({ 1: 1, 2: message(repeated(1, sizes)) }))]]) }));
}

/** A tensor of float32 zeros. */
export function zeros(name: string, length: number): Buffer {
  return message(tagged({ 1: length, 2: 1, 8: name, 9: Buffer.alloc(4 * length) }));
}

export function graph(nodes: Buffer[], inputs: Buffer[], outputs: string[], weights: Buffer[] = []): Buffer {
  const results = outputs.map((name) => message([[1, name]]));
  return message([...repeated(1, nodes), ...repeated(5, weights), ...repeated(11, inputs), ...repeated(12, results)]);
}

/** A function from `x` to `y`. */
export function onnxFunction(name: string, nodes: Buffer[]): Buffer {
  return message([...tagged({ 1: name, 4: 'x', 5: 'y' }), ...repeated(7, nodes)]);
}

export function onnx(main: Buffer, functions: Buffer[] = []): Buffer {
  return message([...tagged({ 1: 8, 7: main, 8: message([[2, 18]]) }), ...repeated(25, functions)]);
}
