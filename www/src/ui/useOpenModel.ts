import { inspect } from 'lowtorch';
import { useEffect, useState } from 'preact/hooks';
import type { OpenModel } from './model.ts';
import { type Controls, useWork, type Work } from './work.ts';

export type ModelFile = Omit<OpenModel, 'info'>;

/** Shows what the file states as soon as that is read, and then what lowering adds. */
export function useOpenModel(find: (controls: Controls) => Promise<ModelFile>): {
  model: OpenModel | undefined;
  opening: Work<void>;
  open(): void;
} {
  const [model, setModel] = useState<OpenModel>();
  const opening = useWork<void>();
  const open = () =>
    opening.start(async (controls) => {
      const file = await find(controls);
      for (const shallow of [true, false]) {
        setModel({ ...file, info: await inspect(file.source, { ...file.options, ...controls, shallow }) });
      }
    });
  useEffect(open, []);
  return { model, opening, open };
}
