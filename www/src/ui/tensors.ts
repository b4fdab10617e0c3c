// Sorts the tensors of a file into the model's weights and the rest.

import type { ModelInfo, ValueInfo } from 'lowtorch';
import { countOf } from './counts.ts';

/** A constant with no more values than this is a shape or a setting, and no weight. */
const MAX_SETTING = 16;

/** PyTorch's optimizers keep `state.NUMBER.NAME`. Others are known by the name of their part of the file. */
const OPTIMIZER =
  /(^|\.)(state\.\d+\.(?!weight|bias|running_)\w+|exp_avg(_sq)?|momentum_buffer|square_avg)$|^(optim|optimi[sz]er\w*|optim_\w+)\./;

export const isOptimizerState = ({ format }: ModelInfo, name: string) =>
  format === 'checkpoint' && OPTIMIZER.test(name);

export const isSetting = ({ format }: ModelInfo, { dims }: ValueInfo) =>
  format === 'onnx' && countOf(dims) <= MAX_SETTING;

/** The weights of a type that lowtorch cannot hold. */
export const otherWeightsOf = ({ otherValues }: ModelInfo) => otherValues.filter(({ role }) => role === 'weight');

const valuesIn = (tensors: Pick<ValueInfo, 'dims'>[]) => tensors.reduce((sum, { dims }) => sum + countOf(dims), 0);

export function countsOf(info: ModelInfo) {
  const listed = [...info.weights, ...otherWeightsOf(info)];
  const state = listed.filter(({ name }) => isOptimizerState(info, name));
  const inNodes = info.format === 'onnx' ? info.embeddedTensors.filter((tensor) => !isSetting(info, tensor)) : [];
  return {
    model: {
      values: Math.max(0, info.parameters - valuesIn(state)) + valuesIn(inNodes),
      tensors: listed.length - state.length + inNodes.length,
    },
    optimizer: { values: valuesIn(state), tensors: state.length },
  };
}

/** With the files in which an ONNX model keeps its weights. */
export const bytesOf = ({ size, onnx }: ModelInfo) => size + (onnx?.externalDataBytes ?? 0);
