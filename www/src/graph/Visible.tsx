import { overlaps, type regionOf } from './camera.ts';
import { CATEGORIES } from './categories.ts';
import { Figure } from './Figure.tsx';
import type { Box, Scene } from './layout/scene.ts';

/** Past these, drawing would hold up the page. */
const MAX_BOXES = 200;
const MAX_EDGES = 500;

interface Props {
  scene: Scene;
  region: ReturnType<typeof regionOf>;
  picked?: string;
  hits: ReadonlySet<string>;
}

/** The part of a scene that lies in a region, in a bounded number of elements. */
export function Visible({ scene, region, picked, hits }: Props) {
  const boxes = scene.boxes.filter((box) => overlaps(box, region));
  if (boxes.length > MAX_BOXES) return <Silhouettes boxes={boxes} pixel={region.pixel} />;
  let edges = scene.edges.filter((edge) => overlaps(edge, region));
  // The longest only pass by, in lanes that they share.
  if (edges.length > MAX_EDGES) edges = edges.sort((a, b) => a.height - b.height).slice(0, MAX_EDGES);
  return <Figure boxes={boxes} edges={edges} picked={picked} hits={hits} />;
}

/** Boxes too small to read: one path for each colour, with one box for each place on the screen. */
function Silhouettes({ boxes, pixel }: { boxes: Box[]; pixel: number }) {
  const paths = new Map<string, string>();
  const taken = new Set<number>();
  const snapped = (length: number) => Math.round(length / pixel / 2);
  for (const box of boxes) {
    const [x, y] = [snapped(box.x), snapped(box.y)];
    const place = y * 2 ** 20 + x;
    if (box.unfolded || (taken.has(place) && !box.warning)) continue;
    taken.add(place);
    const colour = box.warning ? 'currentColor' : CATEGORIES[box.category ?? 'Other'].colour;
    const [width, height] = [snapped(box.width) || 1, snapped(box.height) || 1];
    paths.set(colour, `${paths.get(colour) ?? ''}M${x} ${y}h${width}v${height}h${-width}z`);
  }
  return (
    <g class="graph-silhouettes" transform={`scale(${2 * pixel})`}>
      {Array.from(paths, ([colour, path]) => (
        <path key={colour} d={path} fill={colour} />
      ))}
    </g>
  );
}
