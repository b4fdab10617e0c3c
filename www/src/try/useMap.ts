import { useState } from 'preact/hooks';

/** A map in a component's state, and a function that sets a key or, given nothing, deletes it. */
export function useMap<Value>() {
  const [map, setMap] = useState<ReadonlyMap<string, Value>>(new Map());
  const set = (key: string, value: Value | undefined) =>
    setMap((last) => {
      const next = new Map(last);
      if (value === undefined) next.delete(key);
      else next.set(key, value);
      return next;
    });
  return [map, set] as const;
}
