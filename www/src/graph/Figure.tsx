// The picture of a graph. Its attributes hold the colours of a saved file, and graph.css puts the theme's over them.

import { CATEGORIES } from './categories.ts';
import { HEADER, LINE, printable } from './labels.ts';
import type { Box, Edge } from './layout/scene.ts';

export const PAPER = '#fff';
const [INK, MUTED, STROKE, TINT, BAD] = ['#211d1a', '#655e56', '#8f877c', '#f1eee9', '#b3192f'];
const FONT = 'ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace';

interface BoxProps {
  box: Box;
  isPicked: boolean;
  isHit: boolean;
}

function BoxShape({ box, isPicked, isHit }: BoxProps) {
  const { key, kind, x, y, width, title, category, warning, unfolded } = box;
  // An unfolded group is its header here. Its frame lies below the edges.
  const [height, lines] = unfolded ? [HEADER, []] : [box.height, box.lines];
  const radius = kind === 'input' || kind === 'output' ? 16 : 6;
  const colour = category && CATEGORIES[category].colour;
  const isBare = height === HEADER;
  const header = `M0 ${HEADER}V6q0-6 6-6H${width - 6}q6 0 6 6V${HEADER}z`;
  const sign = unfolded === undefined || kind === 'subgraph' ? '' : unfolded ? '− ' : '+ ';
  const mark = unfolded && warning ? ' ⚠' : '';
  return (
    <g
      class={`graph-box graph-${kind}`}
      data-key={printable(key)}
      data-picked={isPicked || undefined}
      data-unfolded={unfolded}
      transform={`translate(${x} ${y})`}
    >
      {(isPicked || isHit) && (
        <rect class="graph-ring" x={-4} y={-4} width={width + 8} height={box.height + 8} rx={radius + 4} fill="none" />
      )}
      {unfolded === false && (
        <rect class="graph-body" x={4} y={4} width={width} height={height} rx={radius} fill={PAPER} stroke={STROKE} />
      )}
      {isBare && colour ? (
        <rect width={width} height={height} rx={radius} fill={colour} />
      ) : kind === 'subgraph' ? (
        <rect width={width} height={height} fill={PAPER} fill-opacity={0} />
      ) : unfolded ? (
        <rect
          class="graph-handle"
          width={width}
          height={height}
          rx={radius}
          fill={TINT}
          stroke={STROKE}
          stroke-opacity={0.6}
        />
      ) : (
        <rect
          class="graph-body"
          width={width}
          height={height}
          rx={radius}
          fill={colour ? PAPER : TINT}
          stroke={colour ?? STROKE}
        />
      )}
      {colour && !isBare && <path d={header} fill={colour} />}
      <text
        class={colour ? 'graph-operator' : 'graph-title'}
        x={sign ? 7 : 12}
        y={colour || unfolded ? 17 : 20}
        font-size={12}
        font-weight={600}
        font-style={kind === 'subgraph' ? 'italic' : undefined}
        fill={colour ? PAPER : INK}
      >
        {sign + title + mark}
      </text>
      {lines.map((line, index) => (
        <text key={index} class="graph-line" x={12} y={HEADER + LINE * (index + 1) - (colour ? 0 : 3)} fill={MUTED}>
          {line}
        </text>
      ))}
      {warning && !unfolded && (
        <g class="graph-warning">
          <rect
            width={width}
            height={height}
            rx={radius}
            fill="none"
            stroke={BAD}
            stroke-width={2.5}
            stroke-dasharray="6 3"
          />
          <text x={12} y={height - 9} font-weight={600} fill={BAD}>
            {warning}
          </text>
        </g>
      )}
    </g>
  );
}

interface Props {
  boxes: Box[];
  edges: Edge[];
  picked?: string;
  hits?: ReadonlySet<string>;
}

export function Figure({ boxes, edges, picked, hits }: Props) {
  const isPicked = ({ from, to }: Edge) => picked !== undefined && (from === picked || to === picked);
  return (
    <g font-family={FONT} font-size={11}>
      <g class="graph-frames" fill={STROKE} fill-opacity={0.06} stroke={STROKE} stroke-opacity={0.6}>
        {boxes.map(
          ({ key, kind, unfolded, x, y, width, height }) =>
            unfolded && (
              <rect
                key={key}
                x={x}
                y={y}
                width={width}
                height={height}
                rx={6}
                stroke-dasharray={kind === 'subgraph' ? '5 3' : undefined}
              />
            ),
        )}
      </g>
      <g class="graph-edges" fill="none" stroke={STROKE} stroke-width={1.3} stroke-linejoin="round">
        {edges.map((edge, index) => (
          <path key={index} d={edge.path} data-picked={isPicked(edge) || undefined} />
        ))}
      </g>
      <g
        class="graph-shapes"
        font-size={10}
        text-anchor="middle"
        fill={MUTED}
        stroke={PAPER}
        stroke-width={5}
        stroke-linejoin="round"
        paint-order="stroke"
      >
        {edges.flatMap(({ shape, from }) =>
          shape ? (
            <text key={from} x={shape.x} y={shape.y}>
              {shape.text}
            </text>
          ) : (
            []
          ),
        )}
      </g>
      {boxes.map((box) => (
        <BoxShape key={box.key} box={box} isPicked={box.key === picked} isHit={hits?.has(box.key) ?? false} />
      ))}
    </g>
  );
}
