import { cast } from 'lowtorch';
import { useState } from 'preact/hooks';
import { formatNumber } from '../../ui/format.ts';
import { useTask } from '../background.ts';
import { NumberField } from '../fields.tsx';
import { LateStatus } from '../LateStatus.tsx';
import { Plot } from '../Plot.tsx';
import { indexOf, isFloat, type PlainTensor, partOf } from '../tensors.ts';
import type { ViewProps } from './props.ts';

const PAGE_SIZE = 8;

function textsOf(tensor: PlainTensor): string[] {
  if (tensor.type === 'bool') return Array.from(tensor.data as Uint8Array, (value) => `${value !== 0}`);
  if (Array.isArray(tensor.data)) return tensor.data.map((text) => JSON.stringify(text));
  if (!isFloat(tensor.type)) return Array.from<number | bigint, string>(tensor.data, String);
  const digits = tensor.type === 'float64' ? 17 : 7;
  return Array.from(cast(tensor, 'float64').data, (value) => `${Number(value.toPrecision(digits))}`);
}

function Table({ tensor }: { tensor: PlainTensor }) {
  const [chosen, setPage] = useState(0);
  const pages = Math.ceil(tensor.data.length / PAGE_SIZE);
  const page = Math.min(chosen, pages - 1);
  const turn = (step: number) => () => setPage((page + step + pages) % pages);
  return (
    <>
      <table class="try-values">
        <thead>
          <tr>
            <th scope="col">Index</th>
            <th scope="col" class="number">
              Value
            </th>
          </tr>
        </thead>
        <tbody class="mono">
          {textsOf(partOf(tensor, page, PAGE_SIZE)).map((text, row) => (
            <tr key={row}>
              <th scope="row" class="muted">
                [{indexOf(page * PAGE_SIZE + row, tensor.dims).join(', ')}]
              </th>
              <td class="number">{text}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {pages > 1 && (
        <div class="row try-fields">
          <NumberField
            label={`Page (of ${pages.toLocaleString('en')})`}
            min={1}
            max={pages}
            value={page + 1}
            onChange={(place = 1) => setPage(place - 1)}
          />
          <button type="button" onClick={turn(-1)}>
            Previous
          </button>
          <button type="button" onClick={turn(1)}>
            Next
          </button>
        </div>
      )}
    </>
  );
}

function Numbers({ tensor }: { tensor: PlainTensor }) {
  const work = useTask('summarise', tensor, [tensor]);
  const summary = work.result;
  if (tensor.data.length === 0) return <p class="muted">This output is empty.</p>;
  return (
    <>
      {summary && summary.count > 1 && summary.notFinite < summary.count && (
        <>
          <Plot summary={summary} label="A plot of the values in their order" />
          <p class="try-note">
            From {formatNumber(summary.min)} to {formatNumber(summary.max)}, with a mean of {formatNumber(summary.mean)}
            .
          </p>
        </>
      )}
      {summary && summary.notFinite > 0 && (
        <p class="notice warn">
          NaN or infinite: {summary.notFinite.toLocaleString('en')} of {summary.count.toLocaleString('en')} values.
        </p>
      )}
      <LateStatus work={work} doing="Plotting" failed="There is no plot" retry={work.retry} />
      <Table tensor={tensor} />
    </>
  );
}

export function Values({ tensor }: ViewProps) {
  return tensor.type === 'string' && tensor.data.length > 0 ? <Table tensor={tensor} /> : <Numbers tensor={tensor} />;
}
