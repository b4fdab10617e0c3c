import { inspectWeights, type ModelInfo, type ValueInfo, type WeightStatistics } from 'lowtorch';
import { useMemo, useState } from 'preact/hooks';
import { Capped } from '../ui/Capped.tsx';
import { Card } from '../ui/Card.tsx';
import { countOf } from '../ui/counts.ts';
import { formatCount, formatShape } from '../ui/format.ts';
import type { OpenModel } from '../ui/model.ts';
import { Segmented } from '../ui/Segmented.tsx';
import { Status } from '../ui/Status.tsx';
import { isOptimizerState, isSetting, otherWeightsOf } from '../ui/tensors.ts';
import { useComputed } from '../ui/work.ts';
import { formatterApart } from './digits.ts';
import { isFaulty, Verdict } from './Verdict.tsx';
import { WeightDetails } from './WeightDetails.tsx';
import './weights.css';

const ORDERS = { name: 'By name', size: 'Largest first' };
const byName = new Intl.Collator('en', { numeric: true });

interface Listed extends Omit<ValueInfo, 'type'> {
  type: string;
  /** What it is, unless it is an ordinary weight. */
  note: string;
  /** Whether its type is one that lowtorch cannot read. */
  isOther?: boolean;
}

function Row({ model, weight, found }: { model: OpenModel; weight: Listed; found?: WeightStatistics }) {
  const [isOpen, setOpen] = useState(false);
  const isUnread = weight.isOther || found?.error !== undefined;
  const range =
    found && !Number.isNaN(found.min) ? [found.min, found.max].map(formatterApart(found.min, found.max)) : [];
  return (
    <>
      <tr>
        <th scope="row">
          <button type="button" class="weight-name mono" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
            {weight.name}
          </button>{' '}
          {weight.note && <span class="badge">{weight.note}</span>}{' '}
          {isUnread && <span class="badge warn">not read</span>}{' '}
          {found && found.nans > 0 && <span class="badge bad">{found.nans.toLocaleString('en')} NaN</span>}{' '}
          {found && found.infinities > 0 && (
            <span class="badge warn">{found.infinities.toLocaleString('en')} infinite</span>
          )}
        </th>
        <td class="muted wide-only">{weight.type}</td>
        <td class="mono shape">{formatShape(weight.dims)}</td>
        <td class="number wide-only">{formatCount(countOf(weight.dims))}</td>
        <td class="number wide-only muted">{range[0]}</td>
        <td class="number wide-only muted">{range[1]}</td>
      </tr>
      {isOpen && (
        <tr class="weight-details">
          <td colSpan={6}>
            {weight.isOther ? (
              <p class="weight-figures">Values of the type {weight.type} cannot be read.</p>
            ) : (
              <WeightDetails model={model} name={weight.name} type={weight.type} count={countOf(weight.dims)} />
            )}
          </td>
        </tr>
      )}
    </>
  );
}

function rowsOf(info: ModelInfo, scanned: Map<string, WeightStatistics> | undefined): Listed[] {
  const isShown = (tensor: ValueInfo) => !isSetting(info, tensor) || isFaulty(scanned?.get(tensor.name));
  const weightRow = (weight: ValueInfo) => ({
    ...weight,
    note: isOptimizerState(info, weight.name) ? 'optimizer' : '',
  });
  const note = info.format === 'checkpoint' ? 'NumPy' : 'in the graph';
  return [
    ...info.weights.map(weightRow),
    ...info.embeddedTensors.filter(isShown).map((tensor) => ({ ...tensor, note })),
    ...otherWeightsOf(info).map((weight) => ({ ...weight, note: '', isOther: true })),
  ];
}

export function Weights({ model }: { model: OpenModel }) {
  const { source, options, info } = model;
  const [filter, setFilter] = useState('');
  const [order, setOrder] = useState<keyof typeof ORDERS>('name');
  const scan = useComputed(
    (controls) => inspectWeights(source, { ...options, ...controls, embedded: true, lenient: true }),
    [source, options.externalData],
  );
  const scanned = useMemo(() => scan.result && new Map(scan.result.map((found) => [found.name, found])), [scan.result]);

  const sorted = useMemo(() => {
    const fault = ({ name }: Listed) => Number(isFaulty(scanned?.get(name)));
    const size = (weight: Listed) => (order === 'size' ? countOf(weight.dims) : 0);
    return rowsOf(info, scanned).sort(
      (a, b) => fault(b) - fault(a) || size(b) - size(a) || byName.compare(a.name, b.name),
    );
  }, [info, order, scanned]);
  const matching = sorted.filter(({ name }) => name.toLowerCase().includes(filter.trim().toLowerCase()));

  if (sorted.length + info.embeddedTensors.length === 0) return <p class="card muted">This model has no weights.</p>;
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
      <Status work={scan} doing="Checking the weights" failed="The weights could not be checked" retry={scan.retry} />
      {scan.result && <Verdict info={info} scanned={scan.result} />}
      <Capped key={filter} items={matching} step={100}>
        {(shown) => (
          <table class="weights" hidden={sorted.length === 0}>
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
                <Row key={weight.name} model={model} weight={weight} found={scanned?.get(weight.name)} />
              ))}
            </tbody>
          </table>
        )}
      </Capped>
      {matching.length === 0 && sorted.length > 0 && <p class="muted">No weight has that in its name.</p>}
    </Card>
  );
}
