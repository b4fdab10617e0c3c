import { renderToString } from 'preact-render-to-string';
import { Figure, PAPER } from './Figure.tsx';
import type { Scene } from './layout/scene.ts';

/** The whole scene as a file that needs no other. */
export function svgOf({ width, height, boxes, edges }: Scene): string {
  return renderToString(
    <svg xmlns="http://www.w3.org/2000/svg" width={width} height={height} viewBox={`0 0 ${width} ${height}`}>
      <title>Graph of the model</title>
      <rect width={width} height={height} fill={PAPER} />
      <Figure boxes={boxes} edges={edges} />
    </svg>,
  );
}
