import { inspect } from 'lowtorch';
import { useMemo } from 'preact/hooks';
import type { OpenModel } from './model.ts';
import { type Computed, type Controls, useComputed } from './work.ts';

export type ModelFile = Omit<OpenModel, 'info'>;

interface Opening {
  model: OpenModel | undefined;
  /** The step that is under way or has failed, or else the last one. */
  opening: Computed<unknown>;
}

/** Whether all that lowering needs is there. */
export const isComplete = ({ info, options, missing }: OpenModel) =>
  !missing?.length && (info.methods.length === 0 || info.methods.includes(options.method ?? 'forward'));

/**
 * Shows what the file states as soon as that is read, and then what lowering adds. `find` is called again when its
 * `inputs` change. A new `method` needs no new download.
 */
export function useOpenModel(
  find: (controls: Controls) => Promise<ModelFile>,
  inputs: unknown[] = [],
  method?: string,
): Opening {
  const found = useComputed(find, inputs);
  const file = useMemo(() => {
    const { result } = found;
    return result && method ? { ...result, options: { ...result.options, method } } : result;
  }, [found.result, method]);
  const describing = (own: ModelFile, shallow: boolean) => async (controls: Controls) => ({
    ...own,
    info: await inspect(own.source, { ...own.options, ...controls, shallow }),
  });
  const stated = useComputed(file && describing(file, true), [file]);
  const canLower = stated.result && isComplete(stated.result);
  const lowered = useComputed(file && canLower ? describing(file, false) : undefined, [stated.result]);
  return { model: lowered.result ?? stated.result, opening: [found, stated].find(({ result }) => !result) ?? lowered };
}
