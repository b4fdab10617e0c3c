// Every result on the page is computed here, and is tied to the inputs that it came from. So a stale one cannot be shown.

import type { Progress } from 'lowtorch';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';

export interface Controls {
  signal: AbortSignal;
  /** Without `progress`, the last stage is over. */
  onProgress(progress?: Progress): void;
}

interface State<T> {
  busy: boolean;
  progress?: Progress;
  /** While it is busy, that of the last start with the same inputs. */
  result?: T;
  error?: Error;
  wasCancelled?: boolean;
}

export interface Work<T> extends State<T> {
  /** Cancels what was started before. */
  start(work: (controls: Controls) => Promise<T>): void;
  cancel(): void;
}

type Inputs = readonly unknown[];

const areSame = (a: Inputs, b: Inputs) => a.length === b.length && a.every((input, at) => Object.is(input, b[at]));

/**
 * The state of one piece of long work. In the very render in which one of `inputs` changes, its result and its error
 * are gone. It is then cancelled, as it is when its component goes away.
 */
export function useWork<T>(inputs: Inputs = []): Work<T> {
  const [state, setState] = useState<State<T> & { inputs?: Inputs }>({ busy: false });
  const current = useRef<{ controller: AbortController; inputs: Inputs }>(undefined);
  useEffect(() => () => current.current?.controller.abort(), []);
  useLayoutEffect(() => {
    if (!current.current || areSame(current.current.inputs, inputs)) return;
    current.current.controller.abort();
    current.current = undefined;
    setState({ busy: false });
  });

  async function start(work: (controls: Controls) => Promise<T>) {
    const isAgain = current.current !== undefined && areSame(current.current.inputs, inputs);
    current.current?.controller.abort();
    current.current = { controller: new AbortController(), inputs };
    const { signal } = current.current.controller;
    const update: typeof setState = (next) => signal.aborted || setState(next);
    update(({ result }) => ({ inputs, busy: true, result: isAgain ? result : undefined }));
    try {
      const result = await work({ signal, onProgress: (progress) => update((last) => ({ ...last, progress })) });
      update({ inputs, busy: false, result });
    } catch (error) {
      update({ inputs, busy: false, error: error as Error });
    }
  }

  function cancel() {
    current.current?.controller.abort();
    setState({ inputs, busy: false, wasCancelled: true });
  }

  const isFresh = state.inputs !== undefined && areSame(state.inputs, inputs);
  return { ...(isFresh ? state : { busy: false }), start, cancel };
}

export interface Computed<T> extends Work<T> {
  retry(): void;
}

/** Work that starts by itself, and again whenever one of `inputs` changes. Without `work` there is nothing to do yet. */
export function useComputed<T>(work: ((controls: Controls) => Promise<T>) | undefined, inputs: Inputs): Computed<T> {
  const all = [work === undefined, ...inputs];
  const state = useWork<T>(all);
  const retry = () => work && state.start(work);
  // Not deferred, so that no frame between two results looks finished.
  useLayoutEffect(retry, all);
  return { ...state, retry };
}
