import type { ModelInfo as CoreInfo, WeightStatistics } from './generated/types.js';
import { perform } from './job.ts';
import { type ModelJob, type ModelOptions, withModel } from './model.ts';
import type { Source } from './source.ts';

export interface ModelInfo extends Omit<CoreInfo, 'metadata'> {
  /** The `metadata_props` of an ONNX file, or the extra files of a PyTorch file that are text. */
  metadata: Record<string, string>;
}

export interface InspectOptions extends ModelOptions {
  /** Gives only what the file states, with the fewest reads. */
  shallow?: boolean;
  /** Also gives the ONNX graph at this opset, as `converted`. */
  opset?: number;
}

export interface WeightOptions extends Omit<ModelOptions, 'inputs' | 'method'> {
  /** The default is all weights. */
  names?: readonly string[];
  /** How many bins each histogram has. The default is none. */
  bins?: number;
  /** Without `names`, also reads the `embeddedTensors`. */
  embedded?: boolean;
  /** Gives a tensor that cannot be read an `error`, and goes on to the next. */
  lenient?: boolean;
}

/** Describes a model, even one that does not convert. It loads no large weight. */
export function inspect(source: Source, options: InspectOptions = {}): Promise<ModelInfo> {
  const describe: ModelJob<ModelInfo> = async (input, driver) => {
    const { shallow, opset } = options;
    const info = await perform({ kind: 'inspect', input, options: { shallow, opset } }, driver);
    return { ...info, metadata: Object.fromEntries(info.metadata) };
  };
  return withModel(source, options, describe, { needs: 'parts' });
}

/** Reads weights a piece at a time, and gives the statistics of each. */
export function inspectWeights(source: Source, options: WeightOptions = {}): Promise<WeightStatistics[]> {
  const measure: ModelJob<WeightStatistics[]> = (input, driver) => {
    const { names, bins, embedded, lenient } = options;
    const selection = { names: names && [...names], bins, embedded, lenient };
    return perform({ kind: 'weights', input, selection }, driver);
  };
  return withModel(source, options, measure, { needs: options?.names ? 'parts' : 'all' });
}
