import type { Tensor } from 'lowtorch';
import { save } from '../../ui/save.ts';
import { useWork } from '../../ui/work.ts';
import { inBackground } from '../background.ts';
import { CardList } from '../CardList.tsx';
import type { Context } from '../inputs/feeds.ts';
import { LateStatus } from '../LateStatus.tsx';
import { OutputCard } from './OutputCard.tsx';

export interface Run {
  outputs: [string, Tensor][];
  context: Context;
  notes: string[];
  milliseconds: number;
  threads: number;
  isFirst: boolean;
}

interface Props {
  run?: Run;
  /** Starts the name of the saved file. */
  stem: string;
  /** By output. */
  classNames: ReadonlyMap<string, string[]>;
  onClassNames(output: string, names: string[]): void;
}

export function Outputs({ run, stem, classNames, onClassNames }: Props) {
  const saving = useWork<void>();
  const saveAll = ({ outputs }: Run) =>
    saving.start(async ({ signal }) => save(await inBackground('packArrays', outputs, signal), `${stem}-outputs.npz`));
  return (
    <div class="stack">
      <div class="row spread try-title">
        <h2>Outputs</h2>
        {run && (
          <button type="button" onClick={() => saveAll(run)}>
            Save as .npz
          </button>
        )}
      </div>
      <LateStatus work={saving} doing="Saving" failed="The outputs were not saved" />
      {run && run.notes.length > 0 && (
        <p class="notice warn">
          {run.notes.slice(0, 3).join(' ')}
          {run.notes.length > 3 && ` So did ${run.notes.length - 3} more.`}
        </p>
      )}
      {run ? (
        <CardList
          cards={run.outputs.map(([name, tensor]) => (
            <OutputCard
              key={name}
              name={name}
              tensor={tensor}
              context={run.context}
              classNames={classNames.get(name)}
              onClassNames={(names) => onClassNames(name, names)}
            />
          ))}
        />
      ) : (
        <p class="try-empty muted">The results of a run appear here.</p>
      )}
    </div>
  );
}
