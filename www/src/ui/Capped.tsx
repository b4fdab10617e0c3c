import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';

/** The first `step` items, and while some are left, a button that adds as many. */
export function useCapped<Item>(items: readonly Item[], step: number) {
  const [limit, setLimit] = useState(step);
  const left = items.length - limit;
  const button = left > 0 && (
    <button type="button" class="quiet" onClick={() => setLimit(limit + step)}>
      Show {left > step ? `${step} more of ${left.toLocaleString('en')}` : `${left} more`}
    </button>
  );
  return { shown: items.slice(0, limit), button };
}

interface Props<Item> {
  items: readonly Item[];
  step: number;
  children(shown: Item[]): ComponentChildren;
}

/** A long list, a part at a time. */
export function Capped<Item>({ items, step, children }: Props<Item>) {
  const { shown, button } = useCapped(items, step);
  return (
    <>
      {children(shown)}
      {button}
    </>
  );
}
