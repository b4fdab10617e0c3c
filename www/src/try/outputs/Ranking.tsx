export interface RankEntry {
  label: string;
  /** From 0 to 1. */
  probability: number;
}

export const percent = new Intl.NumberFormat('en', { style: 'percent', minimumFractionDigits: 1 });

interface Props {
  entries: readonly RankEntry[];
  /** For scores that are no probabilities. Their bars are shares of the best. */
  format?(score: number): string;
}

/** Classes with a bar each, in the order given. The most probable one stands out. */
export function Ranking({ entries, format }: Props) {
  const best = Math.max(...entries.map(({ probability }) => probability));
  const shareOf = (score: number) => (format ? (score > 0 ? score / best : 0) : score);
  return (
    <ol class="ranking" aria-label="Top classes">
      {entries.map(({ label, probability }, place) => (
        <li key={place} class={probability === best && best > 0 ? 'best' : undefined}>
          <span class="ranking-label">{label}</span>{' '}
          <span class="share">
            <span style={{ width: `${100 * shareOf(probability)}%` }} />
          </span>
          <span class="number">{(format ?? percent.format)(probability)}</span>
        </li>
      ))}
    </ol>
  );
}
