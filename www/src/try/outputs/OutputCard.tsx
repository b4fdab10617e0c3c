import type { Tensor } from 'lowtorch';
import { useState } from 'preact/hooks';
import { formatValues } from '../../ui/format.ts';
import { Segmented } from '../../ui/Segmented.tsx';
import { useWork } from '../../ui/work.ts';
import { inBackground } from '../background.ts';
import type { Context } from '../inputs/feeds.ts';
import { LateStatus } from '../LateStatus.tsx';
import { TensorCard } from '../TensorCard.tsx';
import { Classes } from './Classes.tsx';
import type { Labels } from './labels.tsx';
import { Mask, Picture } from './Pictures.tsx';
import { Values } from './Values.tsx';
import { type View, viewsOf } from './views.ts';

const COMPONENTS = { classes: Classes, mask: Mask, image: Picture, values: Values };

interface Props {
  name: string;
  tensor: Tensor;
  context: Context;
  classNames?: string[];
  onClassNames(names: string[]): void;
}

export function OutputCard({ name, tensor, context, classNames, onClassNames }: Props) {
  const [chosen, setChosen] = useState<View>();
  const { titles, best } = viewsOf(name, tensor, context);
  const view = chosen && chosen in titles ? chosen : best;
  const Component = COMPONENTS[view];
  const reading = useWork<void>();
  const labels: Labels = {
    names: classNames,
    read: ([file]) =>
      file && reading.start(async ({ signal }) => onClassNames(await inBackground('readLabels', file, signal))),
  };
  return (
    <TensorCard side="Output" name={name} type={tensor.type} dims={tensor.dims} onFiles={labels.read}>
      {tensor.size > 0 && <p class="try-note try-head mono">{formatValues(tensor)}</p>}
      {Object.keys(titles).length > 1 && (
        <Segmented label={`View of ${name}`} choices={titles} value={view} onChange={setChosen} />
      )}
      <Component tensor={tensor} context={context} labels={labels} />
      <LateStatus work={reading} doing="Reading the labels" failed="These labels cannot be used" />
    </TensorCard>
  );
}
