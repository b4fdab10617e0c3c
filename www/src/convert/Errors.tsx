import type { OutputError } from 'lowtorch';
import { Capped } from '../ui/Capped.tsx';

export function Errors({ errors }: { errors: (OutputError & { matches?: boolean })[] }) {
  const figure = (value: number) => (value === 0 ? '0' : value.toPrecision(2));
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
            {shown.map(({ name, maxError, relativeError, cosine, matches }) => (
              <tr key={name}>
                <th scope="row">
                  <span class="mono">{name}</span> {matches === false && <span class="badge bad">differs</span>}
                </th>
                <td class="number">{figure(maxError)}</td>
                <td class="number wide-only">{figure(relativeError)}</td>
                <td class="number">{cosine.toFixed(5)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </Capped>
  );
}
