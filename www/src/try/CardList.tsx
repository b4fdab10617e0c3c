import type { ComponentChild } from 'preact';
import { useState } from 'preact/hooks';

/** A decoder with a cache has dozens of inputs and outputs, of which the first few matter. */
const STEP = 6;

export function CardList({ noun, cards }: { noun: string; cards: ComponentChild[] }) {
  const [shown, setShown] = useState(STEP);
  return (
    <>
      {cards.slice(0, shown)}
      {cards.length > shown && (
        <button type="button" onClick={() => setShown(shown + 2 * STEP)}>
          Show more {noun} ({cards.length - shown} left)
        </button>
      )}
    </>
  );
}
