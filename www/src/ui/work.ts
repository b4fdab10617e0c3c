import type { Progress } from 'lowtorch';
import { useEffect, useRef, useState } from 'preact/hooks';

export interface Controls {
  signal: AbortSignal;
  /** Without `progress`, the last stage is over. */
  onProgress(progress?: Progress): void;
}

interface State<T> {
  busy: boolean;
  progress?: Progress;
  /** While it is busy, that of the last start. */
  result?: T;
  error?: Error;
  wasCancelled?: boolean;
}

export interface Work<T> extends State<T> {
  /** Cancels what was started before. */
  start(work: (controls: Controls) => Promise<T>): void;
  cancel(): void;
}

/** The state of one piece of long work. It is cancelled when its component goes away. */
export function useWork<T>(): Work<T> {
  const [state, setState] = useState<State<T>>({ busy: false });
  const current = useRef<AbortController>(undefined);
  useEffect(() => () => current.current?.abort(), []);

  async function start(work: (controls: Controls) => Promise<T>) {
    current.current?.abort();
    current.current = new AbortController();
    const { signal } = current.current;
    const update: typeof setState = (next) => signal.aborted || setState(next);
    update(({ result }) => ({ busy: true, result }));
    try {
      const result = await work({ signal, onProgress: (progress) => update((last) => ({ ...last, progress })) });
      update({ busy: false, result });
    } catch (error) {
      update({ busy: false, error: error as Error });
    }
  }

  function cancel() {
    current.current?.abort();
    setState({ busy: false, wasCancelled: true });
  }

  return { ...state, start, cancel };
}
