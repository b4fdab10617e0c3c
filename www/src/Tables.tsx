import type { ModelInfo, ValueInfo } from 'lowtorch';
import { formatShape } from './format.ts';

export function Values({ title, values }: { title: string; values: ValueInfo[] }) {
  return (
    <section class="card" aria-label={title}>
      <h2>{title}</h2>
      <table>
        <tbody>
          {values.map(({ name, type, dims }) => (
            <tr key={name}>
              <th scope="row">{name}</th>
              <td class="muted">{type}</td>
              <td>{formatShape(dims)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

export function Operators({ title, operators }: { title: string; operators: ModelInfo['operators'] }) {
  const missingFirst = operators.toSorted((a, b) => Number(a.supported) - Number(b.supported));
  return (
    <section class="card" aria-label={title}>
      <h2>{title}</h2>
      <ul class="chips">
        {missingFirst.map(({ name, count, supported }) => (
          <li key={name} data-supported={supported}>
            {name} <span class="count">{supported ? count : `${count}, unsupported`}</span>
          </li>
        ))}
      </ul>
    </section>
  );
}
