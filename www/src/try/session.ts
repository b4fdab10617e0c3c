import { InferenceSession, LowtorchError } from 'lowtorch';
import { useEffect, useRef } from 'preact/hooks';
import type { OpenModel } from '../ui/model.ts';
import type { Controls } from '../ui/work.ts';

/**
 * A function that gives the model's session. That is made at first need, and released when the component goes.
 * `failure` is the error of its last use.
 */
export function useSession({ source, options }: OpenModel, failure?: Error) {
  const session = useRef<InferenceSession>(undefined);
  function release() {
    session.current?.release();
    session.current = undefined;
  }
  useEffect(() => release, []);
  // No session outlives a crash of the wasm.
  useEffect(() => {
    if (failure instanceof LowtorchError && failure.code === 'INTERNAL') release();
  }, [failure]);

  return async (controls: Controls): Promise<InferenceSession> => {
    if (session.current) return session.current;
    const created = await InferenceSession.create(source, { ...options, ...controls });
    // Nobody else would release one that arrives after a cancel.
    if (controls.signal.aborted) await created.release();
    controls.signal.throwIfAborted();
    session.current = created;
    return created;
  };
}
