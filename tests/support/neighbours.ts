// Sessions that could hurt each other: one that is slow, one that is greedy, and a tiny one.

import { type InferenceSession, Tensor } from 'lowtorch';
import { graph, node, onnx, value } from './onnx-file.ts';

/** `y = x + x`, for four numbers. */
export const tinyModel = () => onnx(graph([node('Add', ['x', 'x'], 'y')], [value('x')], [value('y')]));

/** `y = operator(x, x)` or `operator(x)`, for a square of any size. */
export function squareModel(operator: string, inputs = ['x', 'x']): Buffer {
  return onnx(graph([node(operator, inputs, 'y')], [value('x', ['n', 'n'])], ['y']));
}

/** Spreads `x` over `shape`, and gives the last of its running sums. That takes 8 bytes for each element. */
export function greedyModel(): Buffer {
  const nodes = [
    node('Expand', ['x', 'shape'], 'many'),
    node('CumSum', ['many', 'axis'], 'sums'),
    node('ReduceMax', ['sums'], 'y'),
  ];
  return onnx(graph(nodes, [value('x', [1]), value('shape', [2], 7), value('axis', [], 7)], ['y']));
}

/** Runs the greedy model so that it needs about so many megabytes, and tells whether its result is right. */
export async function runGreedily(session: InferenceSession, megabytes: number): Promise<boolean> {
  const { y } = await session.run({
    x: new Tensor('float32', [1]),
    shape: new Tensor('int64', [BigInt(megabytes), 125_000n]),
    axis: new Tensor('int64', [1n], []),
  });
  return y?.data[0] === 125_000;
}
