import { useTask } from '../background.ts';
import { Canvas } from '../Canvas.tsx';
import { NumberField, SelectField } from '../fields.tsx';
import { LateStatus } from '../LateStatus.tsx';
import { type PresetName, presetsFor } from '../presets.ts';
import type { Plane } from '../tasks/paint.ts';
import { isFloat } from '../tensors.ts';
import { useItem } from './item.tsx';
import { LabelsButton, LabelsMismatch, namesFor } from './labels.tsx';
import { useRemembered, type ViewProps } from './props.ts';
import { imagePlane, maskPlane } from './views.ts';

const lengthOf = ({ width, height, channels }: Plane) => width * height * channels;

export function Picture({ tensor, memory }: ViewProps) {
  const plane = imagePlane(tensor) as Plane;
  const { index, part, field } = useItem(tensor, lengthOf(plane), 'Image');
  const [range = tensor.type === 'uint8' ? 'raw' : 'own', setRange] = useRemembered<PresetName | 'own'>(
    memory,
    'range',
  );
  const preset = range === 'own' ? undefined : range;
  const work = useTask('paintImage', { tensor: part, plane, preset }, [tensor, index, range]);
  const presets = presetsFor(plane.channels).filter(([name]) => name !== 'yolo');
  const ranges = { own: 'Lowest to highest', ...Object.fromEntries(presets.map(([name, { title }]) => [name, title])) };
  return (
    <>
      {work.result && (
        <div class="try-picture">
          <Canvas pixels={work.result} label="The output as an image" />
        </div>
      )}
      <LateStatus work={work} doing="Drawing" failed="There is no image" retry={work.retry} />
      <div class="row try-fields">
        {field}
        <SelectField<typeof range> label="Range" choices={ranges} value={range} onChange={setRange} />
      </div>
    </>
  );
}

export function Mask({ tensor, context, labels, memory }: ViewProps) {
  const plane = maskPlane(tensor, context) as Plane;
  const { index, part, field } = useItem(tensor, lengthOf(plane), 'Mask');
  const [threshold, setThreshold] = useRemembered<number>(memory, 'threshold');
  const [opacity = 0.55, setOpacity] = useRemembered<number>(memory, 'opacity');
  const work = useTask('paintMask', { tensor: part, plane, threshold }, [tensor, index, threshold]);
  const { result } = work;
  const { picture } = context;
  const hasThreshold = plane.channels === 1 && isFloat(tensor.type);
  // One channel of integers holds the classes, and does not say how many there are.
  const names = plane.channels > 1 ? namesFor(labels, plane.channels) : (labels.given ?? labels.found?.names);
  const nameOf = (index: number) =>
    hasThreshold ? `${index ? 'Above' : 'Up to'} the threshold` : names?.[index] || `Class ${index}`;
  return (
    <>
      {result && (
        <>
          <div class="try-picture">
            {picture && <Canvas pixels={picture.pixels} label="The input image" />}
            <Canvas pixels={result.pixels} label="The mask" opacity={picture ? opacity : 1} />
          </div>
          <ul class="try-legend" aria-label="Legend">
            {result.legend.map(({ index, colour, share }) => (
              <li key={index}>
                <span class="try-swatch" style={{ background: colour ? `rgb(${colour})` : 'none' }} />
                {nameOf(index)} <span class="muted">{(100 * share).toFixed(1)}%</span>
              </li>
            ))}
            {result.omitted > 0 && <li class="muted">and {result.omitted} more</li>}
          </ul>
        </>
      )}
      <LateStatus work={work} doing="Drawing" failed="There is no mask" retry={work.retry} />
      {plane.channels > 1 && <LabelsMismatch labels={labels} count={plane.channels} />}
      <div class="row try-fields">
        {field}
        {picture && (
          <label class="try-field">
            <span>Opacity</span>
            <input
              type="range"
              max={1}
              step={0.05}
              value={opacity}
              onInput={({ currentTarget }) => setOpacity(currentTarget.valueAsNumber)}
            />
          </label>
        )}
        {hasThreshold ? (
          <NumberField
            label="Threshold"
            step="any"
            placeholder={`${result?.usualThreshold ?? 0}`}
            value={threshold}
            onChange={setThreshold}
          />
        ) : (
          <LabelsButton labels={labels} />
        )}
      </div>
    </>
  );
}
