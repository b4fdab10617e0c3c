// What is open, as an entry of the browser's history. So Back leads to the first screen.

import { useEffect, useRef, useState } from 'preact/hooks';
import type { Dropped } from './files.ts';

/** A link or a dropped model. Each visit has a view of its own, with no state left from the last. */
export type Visit = { link: string; dropped?: undefined } | { link?: undefined; dropped: Dropped };

function linked(): Visit | undefined {
  const link = new URLSearchParams(location.search).get('model');
  return link ? { link } : undefined;
}

export function useVisit(): [Visit | undefined, (next?: Visit) => void] {
  const [visit, setVisit] = useState(linked);
  // An entry of the history cannot hold files, so Forward finds the last dropped model here.
  const last = useRef<Visit>(undefined);
  useEffect(() => {
    const follow = () => setVisit(history.state?.isDropped ? last.current : linked());
    addEventListener('popstate', follow);
    return () => removeEventListener('popstate', follow);
  }, []);

  function show(next?: Visit) {
    if (!next && !visit) return;
    last.current = next ?? last.current;
    // The address must not name a model other than the one in view.
    const method = history.state?.isDropped ? 'replaceState' : 'pushState';
    history[method]({ isDropped: next !== undefined }, '', location.pathname);
    setVisit(next);
  }
  return [visit, show];
}
