import { useEffect, useId, useRef, useState } from 'preact/hooks';
import { Ranking } from '../try/outputs/Ranking.tsx';
import { Failure } from '../ui/Status.tsx';
import { useWork } from '../ui/work.ts';
import { Classifier, fetchExample } from './classifier.ts';
import { sampleDigit } from './samples.ts';
import type { Point, Stroke } from './strokes.ts';
import './example.css';

/** Points closer than this add work and no shape. The pad is 100 wide. */
const MIN_STEP = 1.5;
const NO_GUESS = Array<number>(10).fill(0);

function pointOf({ currentTarget, clientX, clientY }: PointerEvent): Point {
  const { left, top, width } = (currentTarget as Element).getBoundingClientRect();
  const inside = (pixels: number) => Math.min(Math.max((100 * pixels) / width, 0), 100);
  return [inside(clientX - left), inside(clientY - top)];
}

function extended(strokes: Stroke[], point: Point): Stroke[] {
  const last = strokes.at(-1) ?? [];
  const [x, y] = last.at(-1) ?? [Infinity, Infinity];
  return Math.hypot(point[0] - x, point[1] - y) < MIN_STEP ? strokes : [...strokes.slice(0, -1), [...last, point]];
}

/** The built-in example: a drawn digit is classified while it is drawn. */
export function DigitPad({ onOpen }: { onOpen(file: File): void }) {
  const id = useId();
  const [strokes, setStrokes] = useState<Stroke[]>([]);
  const [classifier] = useState(() => new Classifier());
  const samplesShown = useRef(0);
  const guess = useWork<number[]>();
  const opening = useWork<void>();

  useEffect(() => () => classifier.release(), []);
  useEffect(() => {
    if (strokes.length > 0) guess.start(({ signal }) => classifier.classify(strokes, signal));
    else guess.cancel();
  }, [strokes]);

  function startStroke(event: PointerEvent) {
    if (event.button !== 0 || !event.isPrimary) return;
    (event.currentTarget as Element).setPointerCapture(event.pointerId);
    const point = pointOf(event);
    // Twice, so that a tap leaves a dot.
    setStrokes((drawn) => [...drawn, [point, point]]);
  }

  function continueStroke(event: PointerEvent) {
    if (!event.isPrimary || !(event.currentTarget as Element).hasPointerCapture(event.pointerId)) return;
    const point = pointOf(event);
    setStrokes((drawn) => extended(drawn, point));
  }

  const probabilities = guess.result ?? NO_GUESS;
  const best = guess.result?.indexOf(Math.max(...probabilities));
  const idle = guess.busy ? 'Loading the model…' : 'Its guess shows here';
  const error = guess.error ?? opening.error;
  return (
    <section class="card digit-example" aria-labelledby={id}>
      <div class="row digit-title">
        <h2 id={id}>No model at hand? Draw a digit</h2>
        <span class="muted" role="status">
          {best === undefined ? idle : <strong class="digit-guess">Looks like {best}</strong>}
        </span>
      </div>
      <div class="digit-play">
        <svg
          class="digit-pad"
          viewBox="0 0 100 100"
          role="img"
          aria-label="Drawing pad"
          onPointerDown={startStroke}
          onPointerMove={continueStroke}
        >
          {strokes.length === 0 && (
            <text x="50" y="52">
              Draw here
            </text>
          )}
          {strokes.map((stroke, index) => (
            <polyline key={index} points={stroke.join(' ')} />
          ))}
        </svg>
        <Ranking entries={probabilities.map((probability, digit) => ({ label: `${digit}`, probability }))} />
      </div>
      {error && <Failure title="The example did not load" error={error} />}
      <div class="row">
        <button type="button" onClick={() => setStrokes([sampleDigit(samplesShown.current++)])}>
          Draw one for me
        </button>
        <button type="button" onClick={() => setStrokes([])}>
          Clear
        </button>
        <button type="button" onClick={() => opening.start(({ signal }) => fetchExample(signal).then(onOpen))}>
          Open this model
        </button>
      </div>
      <p class="muted digit-credit">
        A 90 kB network, right on 99.3% of the test digits of MNIST, the data set by Yann LeCun, Corinna Cortes and
        Christopher Burges.
      </p>
    </section>
  );
}
