import { useEffect, useMemo, useRef } from 'preact/hooks';
import { save } from '../../ui/save.ts';
import { useWork } from '../../ui/work.ts';
import { inBackground } from '../background.ts';
import { CardList } from '../CardList.tsx';
import type { Kit } from '../kit/kit.ts';
import { LateStatus } from '../LateStatus.tsx';
import type { Run } from '../run.ts';
import { detectorOf } from './detector.ts';
import type { LabelStore } from './labels.tsx';
import { LabelsStatus, OutputCard } from './OutputCard.tsx';
import type { Memory } from './props.ts';

/** A heading that lies lower in the window than this share leaves too little of the result in view. */
const LOWEST_SHARE = 0.6;

interface Props {
  run?: Run;
  kit: Kit;
  store: LabelStore;
  /** Starts the name of a saved file. */
  stem: string;
}

/** An output with boxes comes first, since the others are only its parts. */
function Cards({ run, kit, store, stem, memories }: Required<Props> & { memories: Map<string, Memory> }) {
  const items = useMemo(() => {
    const canDraw = run.context.picture && !kit.hasTurnedBoxes;
    const all = run.outputs.map(([name, tensor]) => {
      const labelCount = (store.names.get(name) ?? kit.labels?.names)?.length;
      return { name, tensor, detector: canDraw ? detectorOf([name, tensor], run.outputs, labelCount) : undefined };
    });
    return all.sort((a, b) => Number(b.detector?.isLikely ?? false) - Number(a.detector?.isLikely ?? false));
  }, [run, kit, store.names]);
  const parts = items.flatMap(({ tensor, detector }) =>
    detector?.isLikely && detector.scores.tensor !== tensor ? [detector.scores.tensor] : [],
  );
  const cards = items.map((item) => {
    const memory = memories.get(item.name) ?? new Map();
    memories.set(item.name, memory);
    const isPartOfBoxes = parts.includes(item.tensor);
    return <OutputCard key={item.name} {...item} {...{ run, kit, store, stem, memory, isPartOfBoxes }} />;
  });
  return <CardList cards={cards} />;
}

export function Outputs({ run, kit, store, stem }: Props) {
  const memories = useRef(new Map<string, Memory>()).current;
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const top = run && box.current?.getBoundingClientRect().top;
    if (top && top > LOWEST_SHARE * innerHeight) box.current?.scrollIntoView({ block: 'start' });
  }, [run]);
  const saving = useWork<void>([run]);
  const saveAll = ({ outputs }: Run) =>
    saving.start(async ({ signal }) => save(await inBackground('packArrays', outputs, signal), `${stem}-outputs.npz`));
  return (
    <div ref={box} class={run ? 'stack try-outputs' : 'stack'}>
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
          {run.notes.length > 3 && ` The same goes for ${run.notes.length - 3} more.`}
        </p>
      )}
      {run ? (
        <Cards {...{ run, kit, store, stem, memories }} />
      ) : (
        <>
          <LabelsStatus store={store} />
          <p class="try-empty muted">The results of a run appear here.</p>
        </>
      )}
    </div>
  );
}
