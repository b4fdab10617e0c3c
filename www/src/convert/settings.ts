import type { Conversion, ConvertOptions, VerifyOptions } from 'lowtorch';
import { type OpenModel, stemOf } from '../ui/model.ts';

/** What the user chose, beyond how the model is read. */
export type Settings = { opset: number } & Pick<
  ConvertOptions,
  'weights' | 'precision' | 'assumeFinite' | 'exclude' | 'cutAt' | 'inputNames' | 'outputNames' | 'metadata'
>;

export const DEFAULT_SETTINGS: Settings = { opset: 18 };

/** An ONNX file's own name stays free for it, in the folder that it came from. */
export function outputNames(model: OpenModel, { opset, weights }: Settings): { onnx: string; externalData: string } {
  const onnx = [stemOf(model), model.info.format === 'onnx' && `opset${opset}`, weights, 'onnx']
    .filter(Boolean)
    .join('.');
  return { onnx, externalData: `${onnx}.data` };
}

export function optionsFor(model: OpenModel, settings: Settings): ConvertOptions {
  return { ...model.options, ...settings, externalDataName: outputNames(model, settings).externalData };
}

export function verifying(model: OpenModel, settings: Settings, { onnx, externalData }: Conversion): VerifyOptions {
  return { ...model.options, ...settings, onnx, onnxExternalData: externalData };
}

const INT4_OPSET = 21;

/** Raises the opset if it is too old for these weights. */
export function withWeights(settings: Settings, weights: Settings['weights']): Settings {
  return { ...settings, weights, opset: weights === 'int4' ? Math.max(settings.opset, INT4_OPSET) : settings.opset };
}
