// Writes small ONNX files whose names and length a test chooses. The numbers are those of the fields in onnx.proto.

import { writeFileSync } from 'node:fs';

type Field = [tag: number, value: number | string | Buffer];

const varint = (value: number): number[] => (value < 128 ? [value] : [(value & 127) | 128, ...varint(value >>> 7)]);

export function message(fields: Field[]): Buffer {
  const encoded = ([tag, value]: Field) => {
    if (typeof value === 'number') return [Buffer.from([...varint(tag << 3), ...varint(value)])];
    const bytes = typeof value === 'string' ? Buffer.from(value) : value;
    return [Buffer.from([...varint((tag << 3) | 2), ...varint(bytes.length)]), bytes];
  };
  return Buffer.concat(fields.flatMap(encoded));
}

export const repeated = (tag: number, values: Field[1][]) => values.map((value): Field => [tag, value]);
const one = (tag: number, value: Field[1]) => message([[tag, value]]);
export const tagged = (fields: Record<number, Field[1]>) =>
  Object.entries(fields).map(([tag, value]): Field => [+tag, value]);

export interface OnnxNode {
  /** What precedes its last slash is its module. */
  name: string;
  operator: string;
  inputs: string[];
  output: string;
  attributes?: Record<string, string>;
}

/** Every value is four floats. The last node gives the output. */
export function writeOnnx(path: string, input: string, nodes: OnnxNode[], weights: string[] = []): string {
  const type = one(1, message(tagged({ 1: 1, 2: one(1, one(1, 4)) })));
  const value = (name = '') => message(tagged({ 1: name, 2: type }));
  const attribute = ([name, text]: [string, string]) => message(tagged({ 1: name, 4: text, 20: 3 }));
  const node = ({ name, operator, inputs, output, attributes = {} }: OnnxNode) =>
    message([
      ...repeated(1, inputs),
      ...tagged({ 2: output, 3: name, 4: operator }),
      ...repeated(5, Object.entries(attributes).map(attribute)),
    ]);
  const weight = (name: string) => message(tagged({ 1: 4, 2: 1, 8: name, 9: Buffer.alloc(16) }));
  const graph = message([
    ...repeated(1, nodes.map(node)),
    ...repeated(5, weights.map(weight)),
    ...tagged({ 2: 'main', 11: value(input), 12: value(nodes.at(-1)?.output) }),
  ]);
  writeFileSync(path, message(tagged({ 1: 8, 7: graph, 8: one(2, 18) })));
  return path;
}

/** Residual blocks of ten nodes on the input `x`. Nested, each block is a module, and so is each 25 of them. */
export function longNodes(count: number, shape: 'flat' | 'nested'): OnnxNode[] {
  const output = (index: number) => (index < 0 ? 'x' : `v${index}`);
  return Array.from({ length: count }, (_, index) => {
    const module = shape === 'flat' ? '' : `stage${Math.floor(index / 250)}/block${Math.floor(index / 10) % 25}`;
    const endsBlock = index % 10 === 9;
    return {
      name: `${module}/n${index}`,
      operator: endsBlock ? 'Add' : index % 2 ? 'Tanh' : 'Neg',
      inputs: endsBlock ? [output(index - 1), output(index - 10)] : [output(index - 1)],
      output: output(index),
    };
  });
}
