// Tells a node's inputs apart by their positions.

import type { GraphNode } from './tree.ts';

/** ONNX's names for the inputs of the operators that often take constants. */
const NAMES: [operators: RegExp, names: string][] = [
  [/^(Add|Sub|Mul|Div|Mod|MatMul|Equal|And|Or|Xor|(Less|Greater)(OrEqual)?)$/, 'A B'],
  [/^Pow$/, 'base exponent'],
  [/^(Reshape|Expand)$/, 'data shape'],
  [/^ConstantOfShape$/, 'shape'],
  [/^Gather(Elements|ND)?$/, 'data indices'],
  [/^Scatter(Elements|ND)?$/, 'data indices updates'],
  [/^(Squeeze|Unsqueeze|Reduce\w+)$/, 'data axes'],
  [/^Slice$/, 'data starts ends axes steps'],
  [/^Pad$/, 'data pads value axes'],
  [/^Clip$/, 'input min max'],
  [/^Range$/, 'start limit delta'],
  [/^Where$/, 'condition X Y'],
  [/^Split$/, 'input split'],
  [/^Tile$/, 'input repeats'],
  [/^TopK$/, 'X K'],
  [/^CumSum$/, 'x axis'],
  [/^Trilu$/, 'input k'],
  [/^Conv(Transpose)?$/, 'X W B'],
  [/^Gemm$/, 'A B C'],
  [/^(Deq|Q)uantizeLinear$/, 'x scale zero_point'],
  [/^Loop$/, 'trips condition'],
];

/** The node's inputs at their positions in the file. One that is left out is empty. */
export function positional({ inputs, omitted = [] }: GraphNode): string[] {
  const gaps = new Set(omitted);
  const present = inputs.values();
  return Array.from({ length: inputs.length + gaps.size }, (_, at) =>
    gaps.has(at) ? '' : (present.next().value ?? ''),
  );
}

export function operandName(operator: string, position: number): string {
  const names = NAMES.find(([operators]) => operators.test(operator))?.[1];
  return names?.split(' ')[position] ?? `input ${position}`;
}
