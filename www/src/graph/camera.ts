// Which part of a scene is in view.

import { HEADER } from './labels.ts';
import type { Rect, Size } from './layout/level.ts';
import type { Box, Scene } from './layout/scene.ts';

/** A point of the scene is shown at `point * scale + (x, y)`. */
export interface Camera {
  x: number;
  y: number;
  scale: number;
}

const MAX_SCALE = 3;
const READABLE_SCALE = 0.7;
const MARGIN = 16;

const clamp = (value: number, least: number, most: number) => Math.max(least, Math.min(most, value));

export function fitted(scene: Size, view: Size): Camera {
  const scale = Math.min(1, view.width / scene.width, view.height / scene.height);
  return { x: (view.width - scene.width * scale) / 2, y: (view.height - scene.height * scale) / 2, scale };
}

/** All of the scene if that can be read, or else its start. */
export function opening(scene: Scene, view: Size): Camera {
  const [whole, first] = [fitted(scene, view), scene.boxes[0]];
  if (whole.scale >= READABLE_SCALE || !first) return whole;
  const scale = clamp(view.width / scene.width, READABLE_SCALE, 1);
  const top = { x: (view.width - scene.width * scale) / 2, y: 0, scale };
  // Among many inputs side by side, the first may be far from anything else.
  const group = scene.width > 4 * view.width && scene.boxes.find((box) => box.unfolded !== undefined);
  return group ? centred(top, group, view) : including(top, first, view);
}

/** Keeps the point (x, y) of the view where it is. */
export function zoomed(camera: Camera, factor: number, x: number, y: number, scene: Size, view: Size): Camera {
  const scale = clamp(camera.scale * factor, Math.min(fitted(scene, view).scale / 2, camera.scale), MAX_SCALE);
  const change = scale / camera.scale;
  return { x: x - (x - camera.x) * change, y: y - (y - camera.y) * change, scale };
}

/** The part of a box that names it. */
const headOf = (box: Box): Rect => (box.unfolded ? { ...box, height: HEADER } : box);

export function centred(camera: Camera, box: Box, view: Size): Camera {
  const { x, y, width, height } = headOf(box);
  const scale = camera.scale < READABLE_SCALE ? 1 : camera.scale;
  return { x: view.width / 2 - (x + width / 2) * scale, y: view.height / 2 - (y + height / 2) * scale, scale };
}

/** Moves as little as brings the box into view. */
export function including({ x, y, scale }: Camera, box: Box, view: Size): Camera {
  const along = (offset: number, start: number, length: number, room: number) => {
    const limits = [MARGIN - start * scale, room - MARGIN - (start + length) * scale];
    return clamp(offset, Math.min(...limits), Math.max(...limits));
  };
  const head = headOf(box);
  return { x: along(x, head.x, head.width, view.width), y: along(y, head.y, head.height, view.height), scale };
}

/** Shows the middle of the top of `after` where that of `before` was. */
export function following({ x, y, scale }: Camera, before: Rect, after: Rect): Camera {
  const across = before.x + before.width / 2 - (after.x + after.width / 2);
  return { x: x + across * scale, y: y + (before.y - after.y) * scale, scale };
}

export function nearestToCentre(boxes: Box[], { x, y, scale }: Camera, view: Size): Box | undefined {
  const distance = (box: Box) =>
    Math.hypot((box.x + box.width / 2) * scale + x - view.width / 2, box.y * scale + y - view.height / 2);
  return boxes.reduce((best, box) => (best && distance(best) <= distance(box) ? best : box), boxes[0]);
}

/** What is in view and a little around it, in steps, so that most moves leave it as it is. */
export function regionOf({ x, y, scale }: Camera, view: Size): Rect & { pixel: number } {
  const pixel = 2 ** Math.round(-Math.log2(scale));
  const step = 128 * pixel;
  const [left, top] = [-x, -y].map((start) => (Math.floor(start / scale / step) - 1) * step) as [number, number];
  const length = (room: number) => (Math.ceil(room / scale / step) + 3) * step;
  return { x: left, y: top, width: length(view.width), height: length(view.height), pixel };
}

export const overlaps = (a: Rect, b: Rect) =>
  a.x <= b.x + b.width && b.x <= a.x + a.width && a.y <= b.y + b.height && b.y <= a.y + a.height;
