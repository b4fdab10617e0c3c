import { useRef } from 'preact/hooks';

interface Actions {
  pan(x: number, y: number): void;
  /** About a point of the element. */
  zoom(factor: number, x: number, y: number): void;
  tap(target: Element): void;
}

/** A press that moves less than this many pixels is a tap. */
const SLOP = 5;
/** By a wheel event's `deltaMode`: pixels, lines or pages. */
const WHEEL_PIXELS = [1, 30, 400];

/** The listeners that turn drags, pinches and the wheel into actions. */
export function useGestures({ pan, zoom, tap }: Actions) {
  const pointers = useRef(new Map<number, { x: number; y: number }>()).current;
  const press = useRef<{ target: Element; travel: number }>(undefined);
  const elementOf = (event: Event) => event.currentTarget as HTMLElement;
  const pointOf = (event: MouseEvent) => {
    const { left, top } = elementOf(event).getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  };

  return {
    onPointerDown(event: PointerEvent) {
      if (event.button !== 0) return;
      pointers.set(event.pointerId, pointOf(event));
      press.current = pointers.size === 1 ? { target: event.target as Element, travel: 0 } : undefined;
      elementOf(event).setPointerCapture(event.pointerId);
    },
    onPointerMove(event: PointerEvent) {
      const last = pointers.get(event.pointerId);
      if (!last) return;
      const now = pointOf(event);
      const other = [...pointers.values()].find((point) => point !== last);
      pointers.set(event.pointerId, now);
      if (press.current) press.current.travel += Math.hypot(now.x - last.x, now.y - last.y);
      if (!other) return pan(now.x - last.x, now.y - last.y);
      const reach = ({ x, y }: typeof now) => Math.hypot(x - other.x, y - other.y) || 1;
      pan((now.x - last.x) / 2, (now.y - last.y) / 2);
      zoom(reach(now) / reach(last), (now.x + other.x) / 2, (now.y + other.y) / 2);
    },
    onPointerUp(event: PointerEvent) {
      if (pointers.delete(event.pointerId) && press.current && press.current.travel < SLOP) tap(press.current.target);
    },
    onPointerCancel: (event: PointerEvent) => void pointers.delete(event.pointerId),
    onWheel(event: WheelEvent) {
      // In another site's page, the wheel scrolls that page until the graph has the focus.
      const isGuest = elementOf(event).getRootNode() instanceof ShadowRoot;
      if (isGuest && !event.ctrlKey && !elementOf(event).matches(':focus')) return;
      event.preventDefault();
      const unit = WHEEL_PIXELS[event.deltaMode] ?? 1;
      const [across, down] = [event.deltaX * unit, event.deltaY * unit];
      if (event.shiftKey) return pan(0, -(down || across));
      if (Math.abs(across) > Math.abs(down)) return pan(-across, 0);
      // A pinch on a touchpad comes as small turns of the wheel with Ctrl.
      const turn = event.ctrlKey ? Math.max(-120, Math.min(120, down * 5)) : down;
      const { x, y } = pointOf(event);
      zoom(2 ** (-turn / 400), x, y);
    },
  };
}
