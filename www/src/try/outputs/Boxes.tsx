import { Capped } from '../../ui/Capped.tsx';
import { useTask } from '../background.ts';
import { Canvas } from '../Canvas.tsx';
import { NumberField, SelectField } from '../fields.tsx';
import type { Prepared } from '../inputs/choice.ts';
import { LateStatus } from '../LateStatus.tsx';
import { Steady } from '../Steady.tsx';
import type { Box } from '../tasks/boxes.ts';
import type { Frame } from '../tasks/geometry.ts';
import { colourOf } from '../tasks/paint.ts';
import { COORDINATES, type Detector, type Reading, SCORINGS } from './detector.ts';
import { LabelsButton } from './labels.tsx';
import { useRemembered, type ViewProps } from './props.ts';
import { percent } from './Ranking.tsx';

const ROWS_AT_ONCE = 10;

type Named = Box & { label: string };

const colourFor = ({ index }: Box) => `rgb(${colourOf(index + 1)})`;

function Outline({ box, frame }: { box: Named; frame: Frame }) {
  const [left, top, right, bottom] = box.corners;
  const style = {
    left: `${(100 * left) / frame.width}%`,
    top: `${(100 * top) / frame.height}%`,
    width: `${(100 * (right - left)) / frame.width}%`,
    height: `${(100 * (bottom - top)) / frame.height}%`,
    borderColor: colourFor(box),
  };
  return (
    <div class="try-box" style={style} aria-hidden="true">
      <span>
        {box.label} {Math.round(100 * box.score)}%
      </span>
    </div>
  );
}

function Table({ boxes }: { boxes: Named[] }) {
  return (
    <table class="try-values try-boxes" aria-label="Boxes">
      <thead>
        <tr>
          <th scope="col">Class</th>
          {['Score', 'Left, top, right, bottom'].map((title) => (
            <th key={title} scope="col" class="number">
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {boxes.map((box, place) => (
          <tr key={place}>
            <th scope="row">
              <span class="try-swatch" style={{ background: colourFor(box) }} />
              {box.label}
            </th>
            <td class="number">{percent.format(box.score)}</td>
            <td class="number">{box.corners.map(Math.round).join(', ')}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function Boxes({ context, labels, memory, ...props }: ViewProps) {
  const detector = props.detector as Detector;
  const { file, frame } = context.picture as NonNullable<Prepared['picture']>;
  const [edits, setEdits] = useRemembered<Partial<Reading>>(memory, 'boxes');
  const reading = { ...detector.usual, ...edits };
  const edit = (more: Partial<Reading>) => setEdits({ ...edits, ...more });
  const image = useTask('shownImage', file, [file]);
  const work = useTask('findBoxes', { detector, reading, frame }, [detector, edits]);
  const { result } = work;
  const names = labels.given ?? labels.found?.names;
  const boxes = result?.boxes.map((box) => ({ ...box, label: names?.[box.index] || `Class ${box.index}` })) ?? [];
  // One column may be for no object, or for any.
  const { count } = detector.scores;
  const hasOtherLabels = names && !detector.classes && names.length !== count && names.length !== count - 1;
  return (
    <>
      {!detector.isLikely && (
        <p class="notice warn">
          These numbers do not look like boxes. They may be offsets from anchors that the model lacks.
        </p>
      )}
      {image.result && (
        <div class="try-picture boxes">
          <Canvas pixels={image.result} label="The image with its boxes" />
          {boxes.toReversed().map((box, place) => (
            <Outline key={place} box={box} frame={frame} />
          ))}
        </div>
      )}
      <LateStatus work={image} doing="Drawing" failed="There is no image" retry={image.retry} />
      <div class="row try-fields">
        <NumberField
          label="Threshold"
          min={0}
          max={1}
          step="any"
          value={reading.threshold}
          onChange={(threshold) => edit({ threshold })}
        />
        <LabelsButton labels={labels} />
      </div>
      {hasOtherLabels && (
        <p class="notice warn">
          There are {names.length} labels for {count} scores, so the names may be wrong.
        </p>
      )}
      <Steady isWaiting={work.busy}>
        {result?.boxes.length === 0 && (
          <p class="muted">No box reaches the threshold. The best score is {percent.format(result.best)}.</p>
        )}
        {boxes.length > 0 && (
          <Capped items={boxes} step={ROWS_AT_ONCE}>
            {(shown) => <Table boxes={shown} />}
          </Capped>
        )}
        {result?.hasMore && <p class="try-note">These are the best {boxes.length}. Raise the threshold for fewer.</p>}
      </Steady>
      <LateStatus work={work} doing="Finding the boxes" failed="There are no boxes" retry={work.retry} />
      <details class="try-details">
        <summary>How the boxes are read</summary>
        <div class="row try-fields">
          <SelectField
            label="Coordinates"
            choices={COORDINATES}
            value={reading.coordinates}
            onChange={(coordinates) => edit({ coordinates })}
          />
          <SelectField
            label="Scores"
            choices={SCORINGS}
            value={reading.scoring}
            onChange={(scoring) => edit({ scoring })}
          />
          <NumberField
            label="Most overlap"
            min={0}
            max={1}
            step="any"
            value={reading.overlap}
            onChange={(overlap) => edit({ overlap })}
          />
        </div>
      </details>
    </>
  );
}
