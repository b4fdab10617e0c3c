import type { ModelInfo } from './generated/types.js';
import { perform } from './job.ts';
import { type ModelOptions, withModel } from './model.ts';
import type { Source } from './source.ts';

/** Describes a model, even one that does not convert. It loads no large weight. */
export function inspect(source: Source, options: ModelOptions = {}): Promise<ModelInfo> {
  return withModel(source, options, (input, driver) => perform({ kind: 'inspect', input }, driver));
}
