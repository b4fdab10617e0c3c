import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

/** Keeps its height while it waits for new content, so that the page does not jump at each key press. */
export function Steady({ isWaiting, children }: { isWaiting: boolean; children: ComponentChildren }) {
  const box = useRef<HTMLDivElement>(null);
  const height = useRef(0);
  useLayoutEffect(() => {
    if (!isWaiting) height.current = box.current?.offsetHeight ?? 0;
  });
  const isHeld = isWaiting && height.current > 0;
  return (
    <div
      ref={box}
      class={isHeld ? 'try-steady held' : 'try-steady'}
      style={{ minHeight: `${isHeld ? height.current : 0}px` }}
    >
      {children}
    </div>
  );
}
