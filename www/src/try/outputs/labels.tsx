import { useState } from 'preact/hooks';
import { FileButton } from '../../ui/FileButton.tsx';
import { useWork } from '../../ui/work.ts';
import { inBackground } from '../background.ts';
import type { Names } from '../kit/kit.ts';
import { useMap } from '../useMap.ts';

/** The labels that the user has given, by output. They outlast a run. */
export function useLabelStore() {
  const [names, setNames] = useMap<string[]>();
  const [lastOutput, setLastOutput] = useState<string>();
  const work = useWork<void>();
  function read(output: string, file: File) {
    setLastOutput(output);
    work.start(async ({ signal }) => setNames(output, await inBackground('readLabels', file, signal)));
  }
  return { names, read, work, lastOutput };
}
export type LabelStore = ReturnType<typeof useLabelStore>;

export interface Labels {
  /** The user's, by class. */
  given?: string[];
  /** Those that came with the model, which may be meant for another output. */
  found?: Names;
  read(file: File): void;
}

export const namesFor = ({ given, found }: Labels, count: number) =>
  given ?? (found?.names.length === count ? found.names : undefined);

export function LabelsButton({ labels, noun = 'labels' }: { labels: Labels; noun?: string }) {
  return (
    <FileButton accept=".txt,.json,.names" onFiles={([file]) => labels.read(file)}>
      {labels.given || labels.found ? 'Change' : 'Add'} {noun}
    </FileButton>
  );
}

export function LabelsMismatch({ labels: { given, found }, count }: { labels: Labels; count: number }) {
  if (given && given.length !== count) {
    return (
      <p class="notice warn">
        The file has {given.length} labels for {count} classes, so the names may be wrong.
      </p>
    );
  }
  if (given || !found || found.names.length === count) return null;
  return (
    <p class="try-note">
      The {found.names.length} labels of {found.source} are not used, since there are {count} classes.
    </p>
  );
}
