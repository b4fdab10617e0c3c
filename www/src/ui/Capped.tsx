import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';

interface Props<Item> {
  items: readonly Item[];
  /** How many are shown at first, and added by each click. */
  step: number;
  children(shown: Item[]): ComponentChildren;
}

/** A long list, a part at a time. */
export function Capped<Item>({ items, step, children }: Props<Item>) {
  const [limit, setLimit] = useState(step);
  const left = items.length - limit;
  return (
    <>
      {children(items.slice(0, limit))}
      {left > 0 && (
        <button type="button" class="quiet" onClick={() => setLimit(limit + step)}>
          Show {left > step ? `${step} more of ${left.toLocaleString('en')}` : `${left} more`}
        </button>
      )}
    </>
  );
}
