import { useState } from 'preact/hooks';

type Update<Value> = (last: Value | undefined) => Value;

/** A map in a component's state, and a function that sets or updates a key or, given nothing, deletes it. */
export function useMap<Value>() {
  const [map, setMap] = useState<ReadonlyMap<string, Value>>(new Map());
  const set = (key: string, value: Value | Update<Value> | undefined) =>
    setMap((last) => {
      const next = new Map(last);
      if (value === undefined) next.delete(key);
      else next.set(key, value instanceof Function ? value(last.get(key)) : value);
      return next;
    });
  return [map, set] as const;
}
