export interface RankEntry {
  label: string;
  /** From 0 to 1. */
  probability: number;
}

const percent = new Intl.NumberFormat('en', { style: 'percent', minimumFractionDigits: 1 });

/** Classes with a bar each, in the order given. The most probable one stands out. */
export function Ranking({ entries }: { entries: readonly RankEntry[] }) {
  const best = Math.max(...entries.map(({ probability }) => probability));
  return (
    <ol class="ranking" aria-label="Top classes">
      {entries.map(({ label, probability }, place) => (
        <li key={place} class={probability === best && best > 0 ? 'best' : undefined}>
          <span class="ranking-label">{label}</span>{' '}
          <span class="share">
            <span style={{ width: `${100 * probability}%` }} />
          </span>
          <span class="number">{percent.format(probability)}</span>
        </li>
      ))}
    </ol>
  );
}
