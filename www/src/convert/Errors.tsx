import type { OutputError } from 'lowtorch';
import { Capped } from '../ui/Capped.tsx';
import { formatShape } from '../ui/format.ts';

const figure = (value: number) => (value === 0 ? '0' : value.toPrecision(2));

function Figures({ maxError, relativeError, cosine, shapes }: OutputError) {
  if (shapes) {
    return (
      <td colSpan={3}>
        The shapes differ: the file gives {formatShape(shapes.got)}, and {formatShape(shapes.expected)} was expected.
      </td>
    );
  }
  if (!Number.isFinite(maxError)) return <td colSpan={3}>One side has a NaN or an infinity that the other lacks.</td>;
  // Both have no meaning beside an output that is all zeros.
  return (
    <>
      <td class="number">{figure(maxError)}</td>
      <td class="number wide-only">{Number.isFinite(relativeError) ? figure(relativeError) : '–'}</td>
      <td class="number">{Number.isNaN(cosine) ? '–' : cosine.toFixed(5)}</td>
    </>
  );
}

export function Errors({ errors }: { errors: (OutputError & { matches?: boolean })[] }) {
  return (
    <Capped items={errors} step={12}>
      {(shown) => (
        <table>
          <thead>
            <tr>
              <th>Output</th>
              <th class="number">Largest error</th>
              <th class="number wide-only">Relative</th>
              <th class="number">Cosine</th>
            </tr>
          </thead>
          <tbody>
            {shown.map(({ matches, ...error }) => (
              <tr key={error.name}>
                <th scope="row">
                  <span class="mono">{error.name}</span> {matches === false && <span class="badge bad">differs</span>}
                </th>
                <Figures {...error} />
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </Capped>
  );
}
