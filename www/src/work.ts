import type { Progress } from 'lowtorch';
import { useEffect, useRef, useState } from 'preact/hooks';

export interface Work<T> {
  busy: boolean;
  progress?: Progress;
  result?: T;
  error?: Error;
}

export interface Controls {
  signal: AbortSignal;
  onProgress(progress: Progress): void;
}

/** The state of one piece of long work. It is cancelled when its component goes away. */
export function useWork<T>(): [Work<T>, start: (work: (controls: Controls) => Promise<T>) => void] {
  const [state, setState] = useState<Work<T>>({ busy: false });
  const current = useRef<AbortController>(undefined);
  useEffect(() => () => current.current?.abort(), []);

  async function start(work: (controls: Controls) => Promise<T>) {
    current.current?.abort();
    current.current = new AbortController();
    const { signal } = current.current;
    const update = (next: Work<T>) => signal.aborted || setState(next);
    setState(({ result }) => ({ busy: true, result }));
    try {
      const result = await work({ signal, onProgress: (progress) => update({ busy: true, progress }) });
      update({ busy: false, result });
    } catch (error) {
      update({ busy: false, error: error as Error });
    }
  }
  return [state, start];
}
