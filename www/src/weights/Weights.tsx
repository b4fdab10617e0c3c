import { inspectWeights, type ValueInfo, type WeightStatistics } from 'lowtorch';
import { useEffect, useMemo, useState } from 'preact/hooks';
import { Capped } from '../ui/Capped.tsx';
import { Card } from '../ui/Card.tsx';
import { countOf } from '../ui/counts.ts';
import { formatCount, formatNumber, formatShape } from '../ui/format.ts';
import type { OpenModel } from '../ui/model.ts';
import { Segmented } from '../ui/Segmented.tsx';
import { Status } from '../ui/Status.tsx';
import { useWork } from '../ui/work.ts';
import { WeightDetails } from './WeightDetails.tsx';
import './weights.css';

const ORDERS = { name: 'By name', size: 'Largest first' };
const byName = new Intl.Collator('en', { numeric: true });

const isFaulty = (found?: WeightStatistics) => found !== undefined && found.nans + found.infinities > 0;

function Row({ model, weight, found }: { model: OpenModel; weight: ValueInfo; found?: WeightStatistics }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <tr>
        <th scope="row">
          <button type="button" class="weight-name mono" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
            {weight.name}
          </button>{' '}
          {found && found.nans > 0 && <span class="badge bad">{found.nans.toLocaleString('en')} NaN</span>}{' '}
          {found && found.infinities > 0 && (
            <span class="badge warn">{found.infinities.toLocaleString('en')} infinite</span>
          )}
        </th>
        <td class="muted wide-only">{weight.type}</td>
        <td class="mono shape">{formatShape(weight.dims)}</td>
        <td class="number wide-only">{formatCount(countOf(weight.dims))}</td>
        <td class="number wide-only muted">{found && formatNumber(found.min)}</td>
        <td class="number wide-only muted">{found && formatNumber(found.max)}</td>
      </tr>
      {isOpen && (
        <tr class="weight-details">
          <td colSpan={6}>
            <WeightDetails model={model} name={weight.name} count={countOf(weight.dims)} />
          </td>
        </tr>
      )}
    </>
  );
}

function Verdict({ scanned }: { scanned: Map<string, WeightStatistics> }) {
  const count = [...scanned.values()].filter(isFaulty).length;
  return (
    <p class={count > 0 ? 'notice warn' : 'notice good'} role="status">
      {count === 0
        ? 'No weight holds a NaN or an infinite value.'
        : `${count} of the tensors hold${count === 1 ? 's' : ''} NaN or infinite values, and come${count === 1 ? 's' : ''} first below. Infinities are usual in attention masks.`}
    </p>
  );
}

export function Weights({ model }: { model: OpenModel }) {
  const [filter, setFilter] = useState('');
  const [order, setOrder] = useState<keyof typeof ORDERS>('name');
  const scan = useWork<Map<string, WeightStatistics>>();
  const startScan = () =>
    scan.start(async (controls) => {
      const all = await inspectWeights(model.source, { ...model.options, ...controls });
      return new Map(all.map((found) => [found.name, found]));
    });
  useEffect(startScan, []);

  const { weights } = model.info;
  const sorted = useMemo(() => {
    const fault = ({ name }: ValueInfo) => Number(isFaulty(scan.result?.get(name)));
    const size = (weight: ValueInfo) => (order === 'size' ? countOf(weight.dims) : 0);
    return weights.toSorted((a, b) => fault(b) - fault(a) || size(b) - size(a) || byName.compare(a.name, b.name));
  }, [weights, order, scan.result]);
  const matching = sorted.filter(({ name }) => name.toLowerCase().includes(filter.trim().toLowerCase()));

  if (weights.length === 0) return <p class="card muted">This model has no weights.</p>;
  const controls = (
    <div class="row">
      <input
        type="search"
        aria-label="Filter the weights by name"
        placeholder="Filter by name"
        onInput={({ currentTarget }) => setFilter(currentTarget.value)}
      />
      <Segmented label="Order" choices={ORDERS} value={order} onChange={setOrder} />
    </div>
  );
  return (
    <Card title="Weights" aside={controls}>
      <Status work={scan} doing="Checking the weights" failed="The weights could not be checked" retry={startScan} />
      {scan.result && <Verdict scanned={scan.result} />}
      <Capped key={filter} items={matching} step={100}>
        {(shown) => (
          <table class="weights">
            <thead>
              <tr>
                <th>Name</th>
                <th class="wide-only">Type</th>
                <th class="shape">Shape</th>
                <th class="number wide-only">Values</th>
                <th class="number wide-only">Minimum</th>
                <th class="number wide-only">Maximum</th>
              </tr>
            </thead>
            <tbody>
              {shown.map((weight) => (
                <Row key={weight.name} model={model} weight={weight} found={scan.result?.get(weight.name)} />
              ))}
            </tbody>
          </table>
        )}
      </Capped>
      {matching.length === 0 && <p class="muted">No weight has that in its name.</p>}
    </Card>
  );
}
