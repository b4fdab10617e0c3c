import type { Tensor } from 'lowtorch';
import { useMemo } from 'preact/hooks';
import { formatValues } from '../../ui/format.ts';
import { Segmented } from '../../ui/Segmented.tsx';
import { Failure } from '../../ui/Status.tsx';
import { useWork } from '../../ui/work.ts';
import { kindOfFile } from '../inputs/choice.ts';
import type { Kit } from '../kit/kit.ts';
import { LateStatus } from '../LateStatus.tsx';
import type { Run } from '../run.ts';
import { TensorCard } from '../TensorCard.tsx';
import { Boxes } from './Boxes.tsx';
import { Classes } from './Classes.tsx';
import type { Detector } from './detector.ts';
import type { LabelStore } from './labels.tsx';
import { Mask, Picture } from './Pictures.tsx';
import { type Memory, useRemembered } from './props.ts';
import { Sound } from './Sound.tsx';
import { Transcript } from './Transcript.tsx';
import { Values } from './Values.tsx';
import { type View, viewsOf } from './views.ts';

const COMPONENTS = {
  boxes: Boxes,
  transcript: Transcript,
  sound: Sound,
  classes: Classes,
  mask: Mask,
  image: Picture,
  values: Values,
};

interface Props {
  name: string;
  tensor: Tensor;
  run: Run;
  kit: Kit;
  /** How to read this output as boxes. */
  detector?: Detector;
  /** Whether the boxes of another output already show it. */
  isPartOfBoxes: boolean;
  store: LabelStore;
  memory: Memory;
  stem: string;
}

export function OutputCard({
  name,
  tensor,
  run: { context },
  kit,
  detector,
  isPartOfBoxes,
  store,
  memory,
  stem,
}: Props) {
  const [chosen, setChosen] = useRemembered<View>(memory, 'view');
  const given = store.names.get(name);
  const labels = { given, found: kit.labels, read: (file: File) => store.read(name, file) };
  const { titles, best } = useMemo(
    () => viewsOf(name, tensor, context, { kit, detector, given }),
    [tensor, kit, detector, given],
  );
  const view = chosen && chosen in titles ? chosen : isPartOfBoxes ? 'values' : best;
  const Component = COMPONENTS[view];
  const refusal = useWork<never>([given]);

  function take(file: File): boolean {
    const isOtherSetting = kindOfFile(file) || /_config\.json$/i.test(file.name);
    if (isOtherSetting || !/\.(txt|json|names)$/i.test(file.name)) return false;
    labels.read(file);
    return true;
  }
  const refuse = () => refusal.start(() => Promise.reject(new Error(`Drop a text or JSON file of labels on ${name}.`)));

  return (
    <TensorCard side="Output" name={name} type={tensor.type} dims={tensor.dims} take={take} refuse={refuse}>
      {tensor.size > 0 && <p class="try-note try-head mono">{formatValues(tensor)}</p>}
      {Object.keys(titles).length > 1 && (
        <Segmented label={`View of ${name}`} choices={titles} value={view} onChange={setChosen} />
      )}
      <Component {...{ name, tensor, context, kit, labels, detector, memory, stem }} />
      {refusal.error && <Failure title="This file does not suit the output" error={refusal.error} />}
      {store.lastOutput === name && <LabelsStatus store={store} />}
    </TensorCard>
  );
}

export const LabelsStatus = ({ store }: { store: LabelStore }) => (
  <LateStatus work={store.work} doing="Reading the labels" failed="These labels cannot be used" />
);
