import { formatNumber } from '../ui/format.ts';
import type { Summary } from './tasks/summary.ts';

/** Up to this many values are bars from zero. More are a band between the lowest and highest of each run. */
const MAX_BARS = 128;
const HEIGHT = 100;

export function Plot({ summary: { columns, count, min, max }, label }: { summary: Summary; label: string }) {
  if (min > max) return null;
  const hasBars = count <= MAX_BARS;
  const [low, high] = hasBars ? [Math.min(min, 0), Math.max(max, 0)] : [min, max];
  const y = (value: number) => (high === low ? HEIGHT / 2 : (HEIGHT * (high - value)) / (high - low)).toFixed(2);
  const finite = columns.map((column, x) => ({ ...column, x })).filter((column) => column.min <= column.max);
  const bars = () => finite.map(({ x, max }) => `M${x + 0.15} ${y(0)}V${y(max)}h0.7V${y(0)}Z`).join('');
  const edge = (side: 'min' | 'max') => finite.map((column) => `${column.x + 0.5} ${y(column[side])}`);
  const band = () => `M${[...edge('max'), ...edge('min').reverse()].join('L')}Z`;
  return (
    <div class="try-plot">
      <div class="try-axis">
        <span>{formatNumber(high)}</span>
        <span>{formatNumber(low)}</span>
      </div>
      <svg role="img" aria-label={label} viewBox={`0 0 ${columns.length} ${HEIGHT}`} preserveAspectRatio="none">
        {low <= 0 && high >= 0 && <line x2={columns.length} y1={y(0)} y2={y(0)} />}
        <path d={hasBars ? bars() : band()} />
      </svg>
      <div class="try-axis across">
        <span>0</span>
        <span>{(count - 1).toLocaleString('en')}</span>
      </div>
    </div>
  );
}
