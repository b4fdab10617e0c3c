import { FileButton } from '../../ui/FileButton.tsx';
import type { Context } from '../inputs/feeds.ts';
import type { PlainTensor } from '../tensors.ts';

export interface Labels {
  /** By class. */
  names?: string[];
  read(files: File[]): void;
}

export interface ViewProps {
  tensor: PlainTensor;
  context: Context;
  labels: Labels;
}

export function LabelsButton({ labels }: { labels: Labels }) {
  return (
    <FileButton accept=".txt,.json" onFiles={labels.read}>
      {labels.names ? 'Change labels' : 'Add labels'}
    </FileButton>
  );
}

export function LabelsMismatch({ labels: { names }, count }: { labels: Labels; count: number }) {
  if (!names || names.length === count) return null;
  return (
    <p class="notice warn">
      The file has {names.length} labels for {count} classes, so the names may be wrong.
    </p>
  );
}
