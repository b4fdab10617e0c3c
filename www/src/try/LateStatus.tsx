import type { ComponentProps } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { Status } from '../ui/Status.tsx';

const DELAY_MS = 300;

/** Shows progress only once the work turns out to be long, so that nothing jumps at each key press. */
export function LateStatus(props: ComponentProps<typeof Status>) {
  const { busy, error, wasCancelled } = props.work;
  const [isLong, setLong] = useState(false);
  useEffect(() => {
    setLong(false);
    const timer = busy ? setTimeout(setLong, DELAY_MS, true) : undefined;
    return () => clearTimeout(timer);
  }, [busy]);
  return error || wasCancelled || isLong ? <Status {...props} /> : null;
}
