// Files that were dropped on no card, and are neither a model nor one of its companions, go to the view that they fit.

import { createContext } from 'preact';
import { useContext, useEffect } from 'preact/hooks';

export interface Arrival {
  tab: 'Convert' | 'Try it';
  files: File[];
  /** Where they were dropped, in the viewport. */
  point?: { x: number; y: number };
  /** Ends the arrival. The page names the files that found no place. */
  settle(unused: File[]): void;
}

export const Arrivals = createContext<Arrival | undefined>(undefined);

/** Once there is a `take`, it gets each arrival for `tab`, and gives back the files that it cannot use. */
export function useArrivals(
  tab: Arrival['tab'],
  take: ((files: File[], point: Arrival['point']) => File[]) | undefined,
) {
  const arrival = useContext(Arrivals);
  useEffect(() => {
    if (take && arrival?.tab === tab) arrival.settle(take(arrival.files, arrival.point));
  }, [arrival, take === undefined]);
}

/** How far a point is from an element's box. */
export function distanceTo(element: Element, { x, y }: { x: number; y: number }): number {
  const { left, right, top, bottom } = element.getBoundingClientRect();
  return Math.hypot(Math.max(left - x, x - right, 0), Math.max(top - y, y - bottom, 0));
}
