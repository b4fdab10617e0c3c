// Writes the ONNX files that a test describes. The numbers are those of the fields in onnx.proto.

import { writeFileSync } from 'node:fs';

type Field = [tag: number, value: number | string | Buffer];

const varint = (value: number): number[] => (value < 128 ? [value] : [(value & 127) | 128, ...varint(value >>> 7)]);

/** What precedes the `length` bytes of a field. */
export const fieldHeader = (tag: number, length: number) => Buffer.from([...varint((tag << 3) | 2), ...varint(length)]);

function message(fields: Field[]): Buffer {
  const encoded = ([tag, value]: Field) => {
    if (typeof value === 'number') return [Buffer.from([...varint(tag << 3), ...varint(value)])];
    const bytes = typeof value === 'string' ? Buffer.from(value) : value;
    return [fieldHeader(tag, bytes.length), bytes];
  };
  return Buffer.concat(fields.flatMap(encoded));
}

const repeated = (tag: number, values: Field[1][]) => values.map((value): Field => [tag, value]);
const tagged = (values: Record<number, Field[1]>) => Object.entries(values).map(([tag, value]): Field => [+tag, value]);

/** A message in which no field repeats. */
export const fields = (values: Record<number, Field[1]>) => message(tagged(values));

export const TYPES = { float32: 1, uint8: 2, int32: 6, bool: 9 };

export function node(operator: string, inputs: string[], output: string, ...attributes: Buffer[]): Buffer {
  return message([...repeated(1, inputs), ...tagged({ 2: output, 4: operator }), ...repeated(5, attributes)]);
}

export const integerAttribute = (name: string, value: number) => fields({ 1: name, 3: value, 20: 2 });
export const graphAttribute = (name: string, body: Buffer) => fields({ 1: name, 6: body, 20: 5 });
const textAttribute = (name: string, text: string) => fields({ 1: name, 4: text, 20: 3 });

export function value(name: string, dims: (number | string)[] = [4], type = TYPES.float32): Buffer {
  const sizes = dims.map((size) => fields(typeof size === 'string' ? { 2: size } : { 1: size }));
  return fields({ 1: name, 2: fields({ 1: fields({ 1: type, 2: message(repeated(1, sizes)) }) }) });
}

/** `data` has the fields that hold its elements, or say where they are. */
export function vector(name: string, length: number, data: Record<number, Field[1]>, type = TYPES.float32): Buffer {
  return fields({ 1: length, 2: type, 8: name, ...data });
}

export function zeros(name: string, ...dims: number[]): Buffer {
  const bytes = Buffer.alloc(dims.reduce((product, size) => product * size, 4));
  return message([...repeated(1, dims), ...tagged({ 2: TYPES.float32, 8: name, 9: bytes })]);
}

/** An output is a value, or only a name. */
export function graph(nodes: Buffer[], inputs: Buffer[], outputs: (Buffer | string)[], weights: Buffer[] = []): Buffer {
  const results = outputs.map((output) => (typeof output === 'string' ? fields({ 1: output }) : output));
  return message([
    ...repeated(1, nodes),
    [2, 'main'],
    ...repeated(5, weights),
    ...repeated(11, inputs),
    ...repeated(12, results),
  ]);
}

/** A function from `x` to `y`. */
export function onnxFunction(name: string, nodes: Buffer[]): Buffer {
  return message([...tagged({ 1: name, 4: 'x', 5: 'y' }), ...repeated(7, nodes)]);
}

/** All that a model needs but its graph. */
const versions = (opset: number) => fields({ 1: 8, 8: fields({ 2: opset }) });
export const VERSIONS = versions(18);

export function onnx(main: Buffer, functions: Buffer[] = [], opset = 18): Buffer {
  return Buffer.concat([versions(opset), message([[7, main], ...repeated(25, functions)])]);
}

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
  const encoded = nodes.map(({ name, operator, inputs, output, attributes = {} }) => {
    const texts = Object.entries(attributes).map(([key, text]) => textAttribute(key, text));
    return Buffer.concat([node(operator, inputs, output, ...texts), fields({ 3: name })]);
  });
  const tensors = weights.map((name) => zeros(name, 4));
  writeFileSync(path, onnx(graph(encoded, [value(input)], [value(nodes.at(-1)?.output ?? '')], tensors)));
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

/** A valid model with an unknown operator, and with types, weights and an attribute that lowtorch cannot hold. */
export function exoticModel(): Buffer {
  const floats = fields({ 1: fields({ 1: TYPES.float32 }) });
  const inputs = [
    value('x'),
    value('waves', ['n', 2], 14),
    fields({ 1: 'list', 2: fields({ 4: fields({ 1: floats }) }) }),
    fields({ 1: 'maybe', 2: fields({ 9: fields({ 1: floats }) }) }),
    fields({ 1: 'table', 2: fields({ 5: fields({ 1: TYPES.int32, 2: floats }) }) }),
  ];
  const weights = [zeros('w', 4), vector('scales', 2, { 9: Buffer.alloc(2) }, 24), vector('future', 3, {}, 99)];
  const sparse = fields({ 1: zeros('few', 1), 2: vector('', 1, { 7: 5 }, 7), 3: 100 });
  const blob = fields({ 1: 'blob', 4: Buffer.of(97, 255), 20: 3 });
  const reads = ['x', 'waves', 'list', 'maybe', 'table', 'w', 'scales', 'future', 'few'];
  const mystery = Buffer.concat([node('Mystery', reads, 'y', blob), fields({ 7: 'example' })]);
  const main = Buffer.concat([graph([mystery], inputs, [value('y', [4], 24)], weights), fields({ 15: sparse })]);
  return Buffer.concat([onnx(main), fields({ 8: fields({ 1: 'example', 2: 1 }) })]);
}
