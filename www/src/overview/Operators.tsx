import type { ModelInfo } from 'lowtorch';
import { Capped } from '../ui/Capped.tsx';
import { Card } from '../ui/Card.tsx';

export function Operators({ title, operators }: { title: string; operators: ModelInfo['operators'] }) {
  const missingFirst = operators.toSorted((a, b) => Number(a.supported) - Number(b.supported));
  const most = operators[0]?.count ?? 1;
  return (
    <Card title={title}>
      {operators.length === 0 && <p class="muted">None.</p>}
      <Capped items={missingFirst} step={120}>
        {(shown) => (
          <ul class="operators">
            {shown.map(({ name, count, supported }) => (
              <li key={name} style={{ '--share': `${(100 * count) / most}%` }} data-supported={supported}>
                <span class="mono">{name}</span> {!supported && <span class="badge bad">unsupported</span>}{' '}
                <span class="number muted">{count.toLocaleString('en')}</span>
              </li>
            ))}
          </ul>
        )}
      </Capped>
    </Card>
  );
}
