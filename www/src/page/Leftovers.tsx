import type { Given } from '../ui/companions.ts';

const LISTED = 6;

export interface Left {
  /** The models that came with the one that is open. */
  models: Given[];
  unused: File[];
}

function listOf(files: File[]): string {
  const others = files.length - LISTED;
  const names = files.slice(0, LISTED).map(({ name }) => name);
  return names.join(', ') + (others > 0 ? ` and ${others} more` : '');
}

interface Props extends Left {
  onOpen(model: Given): void;
  onClose(): void;
}

/** Says what became of the rest of a drop. */
export function Leftovers({ models, unused, onOpen, onClose }: Props) {
  if (models.length + unused.length === 0) return null;
  return (
    <div class="notice pointer" role="status">
      <div class="row">
        {models.length > 0 && <span>One model is open at a time.</span>}
        {models.slice(0, LISTED).map((model) => (
          <button key={model.path} type="button" onClick={() => onOpen(model)}>
            Open {model.path.replace(/^[^/]*\//, '')}
          </button>
        ))}
        {unused.length > 0 && <span>Nothing here has a use for {listOf(unused)}.</span>}
      </div>
      <button type="button" class="quiet" onClick={onClose}>
        Dismiss
      </button>
    </div>
  );
}
