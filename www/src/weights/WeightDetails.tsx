import { inspectWeights, type WeightStatistics } from 'lowtorch';
import { useState } from 'preact/hooks';
import { formatNumber } from '../ui/format.ts';
import type { OpenModel } from '../ui/model.ts';
import { Status } from '../ui/Status.tsx';
import { useComputed } from '../ui/work.ts';
import { formatterApart } from './digits.ts';

const BINS = 64;

function Histogram({ found: { name, histogram, min, max } }: { found: WeightStatistics }) {
  const [isLogarithmic, setLogarithmic] = useState(false);
  const scaled = isLogarithmic ? Math.log1p : Number;
  const tallest = scaled(Math.max(...histogram));
  const edge = (bin: number) => min * (1 - bin / BINS) + max * (bin / BINS);
  const formatEnd = formatterApart(min, max);
  const spanOf = (bin: number) => [edge(bin), edge(bin + 1)].map(formatterApart(edge(bin), edge(bin + 1))).join(' to ');
  return (
    <figure class="histogram">
      <svg viewBox={`0 0 ${BINS} 100`} preserveAspectRatio="none" role="img" aria-label={`Histogram of ${name}`}>
        {histogram.map((count, bin) => {
          // A lone outlier must show too.
          const height = count && Math.max(1.5, (100 * scaled(count)) / tallest);
          return (
            <rect key={bin} x={bin + 0.08} y={100 - height} width={0.84} height={height}>
              <title>{`${spanOf(bin)}: ${count.toLocaleString('en')}`}</title>
            </rect>
          );
        })}
      </svg>
      <figcaption class="row spread muted">
        <span>{formatEnd(min)}</span>
        <label>
          <input type="checkbox" checked={isLogarithmic} onChange={() => setLogarithmic(!isLogarithmic)} /> Logarithmic
        </label>
        <span>{formatEnd(max)}</span>
      </figcaption>
    </figure>
  );
}

interface Props {
  model: OpenModel;
  name: string;
  type: string;
  count: number;
}

export function WeightDetails({ model: { source, options }, name, type, count }: Props) {
  const work = useComputed(
    (controls) => inspectWeights(source, { ...options, ...controls, names: [name], bins: BINS }),
    [source, options.externalData, name],
  );
  const found = work.result?.[0];
  if (!found) return <Status work={work} doing="Reading" failed="This weight could not be read" retry={work.retry} />;
  const part = (some: number) => `${some.toLocaleString('en')} of ${count.toLocaleString('en')}`;
  const format = formatterApart(found.min, found.max);
  const figures = {
    Type: type,
    Minimum: format(found.min),
    Maximum: format(found.max),
    Mean: format(found.mean),
    'Standard deviation': formatNumber(found.std),
    Zeros: part(found.zeros),
    'NaN or infinite': part(found.nans + found.infinities),
  };
  return (
    <section class="weight-figures" aria-label={`Statistics of ${name}`}>
      {found.min < found.max ? (
        <Histogram found={found} />
      ) : (
        <p class="histogram muted">
          {Number.isNaN(found.min) ? 'It has no finite value.' : `Every finite value is ${formatNumber(found.min)}.`}
        </p>
      )}
      <dl>
        {Object.entries(figures).map(([title, value]) => (
          <div key={title} class="row spread">
            <dt class="muted">{title}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
    </section>
  );
}
