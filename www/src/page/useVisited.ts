import { useMemo, useState } from 'preact/hooks';
import { companionsAmong, eitherOf, type Given, isCompanion } from '../ui/companions.ts';
import { modelAt } from '../ui/remote.ts';
import { useOpenModel } from '../ui/useOpenModel.ts';
import type { Controls } from '../ui/work.ts';
import { modelOf, weightsAt } from './files.ts';
import type { Visit } from './useVisit.ts';

/** The model of a visit, as its file has it. New weights open it again, and a new companion only joins it. */
export function useVisited({ link, dropped }: Visit, files: Given[]) {
  const [method, setMethod] = useState<string>();
  const find = (controls: Controls) => (dropped ? modelOf(dropped, files) : modelAt(link, controls));
  const weights = dropped?.locations.map((location) => weightsAt(location, dropped.model, files)) ?? [];
  const { model, opening } = useOpenModel(find, weights, method);
  const companions = useMemo(() => {
    const given = companionsAmong(files, dropped?.model.path ?? '');
    return model && link ? eitherOf(given, model.companions) : given;
  }, [files.findLast(({ file }) => isCompanion(file)), link && model?.companions]);
  return { original: model, companions, opening, setMethod };
}
