import { useState } from 'preact/hooks';
import type { Context } from '../inputs/feeds.ts';
import type { Kit } from '../kit/kit.ts';
import type { PlainTensor } from '../tensors.ts';
import type { Detector } from './detector.ts';
import type { Labels } from './labels.tsx';

/** How the user has set up the views of one output. */
export type Memory = Map<string, unknown>;

export interface ViewProps {
  name: string;
  tensor: PlainTensor;
  context: Context;
  kit: Kit;
  labels: Labels;
  detector?: Detector;
  memory: Memory;
  /** Starts the name of a saved file. */
  stem: string;
}

/** A setting that the user finds again at the next run, although the view is gone in between. */
export function useRemembered<Value>(memory: Memory, key: string) {
  const [value, setValue] = useState(memory.get(key) as Value | undefined);
  function remember(next: Value | undefined) {
    memory.set(key, next);
    setValue(next);
  }
  return [value, remember] as const;
}
