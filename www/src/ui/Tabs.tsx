import type { ComponentChildren } from 'preact';
import { useId, useRef } from 'preact/hooks';

interface Props<Name extends string> {
  /** The content of each tab, by its title. */
  panels: Partial<Record<Name, ComponentChildren>>;
  current: Name;
  onChange(name: Name): void;
}

/** A panel is made when it is first shown, and keeps its state while it is hidden. */
export function Tabs<Name extends string>({ panels, current, onChange }: Props<Name>) {
  const id = useId();
  const seen = useRef(new Set<Name>()).current.add(current);
  const names = Object.keys(panels) as Name[];

  function move({ key, currentTarget }: KeyboardEvent) {
    const position = names.indexOf(current);
    const next = { ArrowLeft: position - 1, ArrowRight: (position + 1) % names.length, Home: 0, End: -1 }[key];
    const name = next === undefined ? undefined : names.at(next);
    if (!name) return;
    onChange(name);
    ((currentTarget as HTMLElement).children[names.indexOf(name)] as HTMLElement).focus();
  }

  return (
    <div class="stack">
      <div role="tablist" aria-label="Views of the model" onKeyDown={move}>
        {names.map((name, index) => (
          <button
            key={name}
            type="button"
            role="tab"
            id={`${id}-tab-${index}`}
            aria-controls={`${id}-panel-${index}`}
            aria-selected={name === current}
            tabIndex={name === current ? 0 : -1}
            onClick={() => onChange(name)}
          >
            {name}
          </button>
        ))}
      </div>
      {names.map((name, index) => (
        <div
          key={name}
          class="stack"
          role="tabpanel"
          id={`${id}-panel-${index}`}
          aria-labelledby={`${id}-tab-${index}`}
          hidden={name !== current}
        >
          {seen.has(name) && panels[name]}
        </div>
      ))}
    </div>
  );
}
