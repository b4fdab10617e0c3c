import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import {
  type Camera,
  centred,
  fitted,
  following,
  including,
  nearestToCentre,
  opening,
  regionOf,
  zoomed,
} from './camera.ts';
import type { Aim, Drawing, Explorer } from './explorer.ts';
import { useGestures } from './gestures.ts';
import { printable } from './labels.ts';
import type { Size } from './layout/level.ts';
import type { Box } from './layout/scene.ts';
import { ancestorsOf } from './tree.ts';
import { Visible } from './Visible.tsx';

const KEY_PAN = 80;
const ZOOM_STEP = 1.4;

const boxOf = (drawing: Drawing | undefined, key: string | undefined) => drawing?.boxes.find((box) => box.key === key);

const canFold = (box: Box | undefined) => box?.unfolded !== undefined && box.kind !== 'subgraph';

/** The camera for a new drawing or aim. With no aim, what was in the middle stays there, or the group that took it in. */
function carriedOver(camera: Camera, before: Drawing, after: Drawing, aim: Aim | undefined, view: Size): Camera {
  const aimed = boxOf(after, aim?.key);
  if (aimed && aim?.move === 'centre') return centred(camera, aimed, view);
  const anchor = boxOf(before, aim?.key) ?? nearestToCentre(before.boxes, camera, view);
  const item = after.items.find(({ key }) => key === anchor?.key);
  const heir =
    boxOf(after, anchor?.key) ?? ancestorsOf(after.items, item).flatMap(({ key }) => boxOf(after, key) ?? [])[0];
  if (!anchor || !heir) return opening(after, view);
  const moved = following(camera, anchor, heir);
  return aimed ? including(moved, aimed, view) : moved;
}

interface Props {
  explorer: Explorer;
  hits: ReadonlySet<string>;
  hidden: boolean;
  /** A tap has picked a box that does not unfold. */
  onTapped(): void;
}

export function Canvas({ explorer, hits, hidden, onTapped }: Props) {
  const { drawing, aim, picked } = explorer;
  const element = useRef<HTMLDivElement>(null);
  const [view, setView] = useState<Size>();
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => {
      const { width = 0, height = 0 } = entry?.contentRect ?? {};
      if (width > 0 && height > 0) setView({ width, height });
    });
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, []);

  // The camera changes in the same render as the drawing, so that no frame shows the one without the other.
  const shot = useRef<{ camera: Camera; drawing: Drawing; aim?: Aim; view: Size }>(undefined);
  const [, setMoves] = useState(0);
  if (drawing && view) {
    const last = shot.current;
    let camera = last
      ? { ...last.camera, x: last.camera.x + (view.width - last.view.width) / 2 }
      : opening(drawing, view);
    if (last ? last.drawing !== drawing || last.aim !== aim : aim) {
      camera = carriedOver(camera, last?.drawing ?? drawing, drawing, aim, view);
    }
    const isResized = last && (last.view.width !== view.width || last.view.height !== view.height);
    const kept = isResized && boxOf(drawing, picked);
    if (kept) camera = including(camera, kept, view);
    shot.current = { camera, drawing, aim, view };
  }
  function move(next: (camera: Camera, scene: Drawing, view: Size) => Camera) {
    if (!shot.current) return;
    shot.current.camera = next(shot.current.camera, shot.current.drawing, shot.current.view);
    setMoves((moves) => moves + 1);
  }
  const pan = (x: number, y: number) => move((camera) => ({ ...camera, x: camera.x + x, y: camera.y + y }));
  const zoom = (factor: number, x?: number, y?: number) =>
    move((camera, scene, view) => zoomed(camera, factor, x ?? view.width / 2, y ?? view.height / 2, scene, view));
  const fit = () => move((_, scene, view) => fitted(scene, view));

  function activate(key: string | undefined) {
    if (key !== undefined && canFold(boxOf(drawing, key))) explorer.toggle(key);
    else explorer.pick(key);
  }
  function tap(target: Element) {
    const shown = target.closest('[data-key]')?.getAttribute('data-key');
    const box = shown ? drawing?.boxes.find(({ key }) => printable(key) === shown) : undefined;
    activate(box?.key);
    if (box && !canFold(box)) onTapped();
  }
  function goTo(position: (current: number) => number) {
    const boxes = drawing?.boxes ?? [];
    const box = boxes.at(position(boxes.findIndex(({ key }) => key === picked)) % boxes.length);
    if (box) explorer.show(box.key, 'keep');
  }
  const keys: Record<string, () => void> = {
    arrowleft: () => pan(KEY_PAN, 0),
    arrowright: () => pan(-KEY_PAN, 0),
    arrowup: () => pan(0, KEY_PAN),
    arrowdown: () => pan(0, -KEY_PAN),
    pageup: () => pan(0, 5 * KEY_PAN),
    pagedown: () => pan(0, -5 * KEY_PAN),
    '+': () => zoom(ZOOM_STEP),
    '=': () => zoom(ZOOM_STEP),
    '-': () => zoom(1 / ZOOM_STEP),
    0: fit,
    n: () => goTo((current) => current + 1),
    p: () => goTo((current) => Math.max(current, 0) - 1),
    home: () => goTo(() => 0),
    end: () => goTo(() => -1),
    enter: () => activate(picked),
    ' ': () => activate(picked),
    escape: () => explorer.pick(undefined),
  };
  function onKeyDown(event: KeyboardEvent) {
    const action = keys[event.key.toLowerCase()];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  const camera = shot.current?.camera;
  const region = camera && view && regionOf(camera, view);
  const visible = useMemo(
    () => drawing && region && <Visible scene={drawing} region={region} picked={picked} hits={hits} />,
    [drawing, JSON.stringify(region), picked, hits],
  );
  return (
    <div class="graph-stage" hidden={hidden}>
      <div
        ref={element}
        class="graph-canvas"
        role="application"
        aria-label="Graph. Arrow keys pan, N and P pick the next and previous node, and Enter unfolds."
        // biome-ignore lint/a11y/noNoninteractiveTabindex: an application takes the focus to get its keys.
        tabIndex={0}
        onKeyDown={onKeyDown}
        {...useGestures({ pan, zoom, tap })}
      >
        <svg aria-hidden="true">
          {camera && (
            <g class="graph-camera" transform={`translate(${camera.x} ${camera.y}) scale(${camera.scale})`}>
              {visible}
            </g>
          )}
        </svg>
      </div>
      <div class="graph-zoom" hidden={!drawing}>
        <button type="button" aria-label="Zoom out" onClick={keys['-']}>
          −
        </button>
        <button type="button" aria-label="Zoom in" onClick={keys['+']}>
          +
        </button>
        <button type="button" onClick={fit}>
          Fit
        </button>
      </div>
    </div>
  );
}
