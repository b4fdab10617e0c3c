import { inspectWeights, type WeightStatistics } from 'lowtorch';
import { useEffect, useState } from 'preact/hooks';
import { formatNumber } from '../ui/format.ts';
import type { OpenModel } from '../ui/model.ts';
import { Status } from '../ui/Status.tsx';
import { useWork } from '../ui/work.ts';

const BINS = 64;

function Histogram({ found: { name, histogram, min, max } }: { found: WeightStatistics }) {
  const [isLogarithmic, setLogarithmic] = useState(false);
  const scaled = isLogarithmic ? Math.log1p : Number;
  const tallest = scaled(Math.max(...histogram));
  const edge = (bin: number) => formatNumber(min + ((max - min) * bin) / BINS);
  return (
    <figure class="histogram">
      <svg viewBox={`0 0 ${BINS} 100`} preserveAspectRatio="none" role="img" aria-label={`Histogram of ${name}`}>
        {histogram.map((count, bin) => {
          // A lone outlier must show too.
          const height = count && Math.max(1.5, (100 * scaled(count)) / tallest);
          return (
            <rect key={bin} x={bin + 0.08} y={100 - height} width={0.84} height={height}>
              <title>{`${edge(bin)} to ${edge(bin + 1)}: ${count.toLocaleString('en')}`}</title>
            </rect>
          );
        })}
      </svg>
      <figcaption class="row spread muted">
        <span>{edge(0)}</span>
        <label>
          <input type="checkbox" checked={isLogarithmic} onChange={() => setLogarithmic(!isLogarithmic)} /> Logarithmic
        </label>
        <span>{edge(BINS)}</span>
      </figcaption>
    </figure>
  );
}

export function WeightDetails({ model, name, count }: { model: OpenModel; name: string; count: number }) {
  const work = useWork<WeightStatistics[]>();
  const read = () =>
    work.start((controls) =>
      inspectWeights(model.source, { ...model.options, ...controls, names: [name], bins: BINS }),
    );
  useEffect(read, []);
  const found = work.result?.[0];
  if (!found) return <Status work={work} doing="Reading" failed="This weight could not be read" retry={read} />;
  const part = (some: number) => `${some.toLocaleString('en')} of ${count.toLocaleString('en')}`;
  const figures = {
    Minimum: formatNumber(found.min),
    Maximum: formatNumber(found.max),
    Mean: formatNumber(found.mean),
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
