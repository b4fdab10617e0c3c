import { useLayoutEffect, useState } from 'preact/hooks';

const KEY = 'lowtorch-theme';

/** Storage throws where the user has blocked site data, and the choice then lasts for this visit. */
function withStorage<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

export function ThemeButton() {
  const [chosen, setChosen] = useState(() => withStorage((storage) => storage.getItem(KEY)));
  useLayoutEffect(() => {
    if (chosen) document.documentElement.dataset.theme = chosen;
  }, [chosen]);

  function toggle() {
    const isDark = chosen ? chosen === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
    const next = isDark ? 'light' : 'dark';
    withStorage((storage) => storage.setItem(KEY, next));
    setChosen(next);
  }

  return (
    <button type="button" class="quiet icon" aria-label="Switch between light and dark" onClick={toggle}>
      <svg viewBox="0 0 20 20" width="20" height="20" aria-hidden="true">
        <circle cx="10" cy="10" r="7.5" fill="none" stroke="currentColor" stroke-width="1.6" />
        <path d="M10 2.5a7.5 7.5 0 0 1 0 15z" fill="currentColor" />
      </svg>
    </button>
  );
}
