import { save } from '../../ui/save.ts';
import { useWork } from '../../ui/work.ts';
import { inBackground, useTask } from '../background.ts';
import { RateField } from '../fields.tsx';
import { LateStatus } from '../LateStatus.tsx';
import { Plot } from '../Plot.tsx';
import { useItem } from './item.tsx';
import { useRemembered, type ViewProps } from './props.ts';

const USUAL_RATE = 22_050;

/** Through Web Audio, since a strict content security policy forbids media from a blob. It ends when the sound does. */
async function play(samples: Float32Array<ArrayBuffer>, sampleRate: number, signal: AbortSignal): Promise<void> {
  const buffer = new AudioBuffer({ length: samples.length, sampleRate });
  buffer.copyToChannel(samples, 0);
  const context = new AudioContext();
  const source = new AudioBufferSourceNode(context, { buffer });
  source.connect(context.destination);
  await new Promise((end) => {
    source.onended = end;
    signal.addEventListener('abort', end);
    source.start();
  });
  await context.close();
}

export function Sound({ name, tensor, context, kit, memory, stem }: ViewProps) {
  const length = tensor.dims.at(-1) as number;
  const { index, part, field } = useItem(tensor, length, 'Track');
  const [chosenRate, setRate] = useRemembered<number>(memory, 'rate');
  const knownRate = chosenRate ?? kit.outputRate ?? context.rate;
  const rate = knownRate ?? USUAL_RATE;
  const work = useTask('playable', part, [tensor, index]);
  const sound = work.result;
  const playing = useWork<void>([sound, rate]);
  const saving = useWork<void>([sound, rate]);

  function controlsFor(samples: Float32Array<ArrayBuffer>) {
    const toggle = () => (playing.busy ? playing.cancel() : playing.start(({ signal }) => play(samples, rate, signal)));
    const saveWav = () =>
      saving.start(async ({ signal }) =>
        save(await inBackground('wavOf', { samples, rate }, signal), `${stem}-${name}.wav`),
      );
    return (
      <>
        <button type="button" class="primary" onClick={toggle}>
          {playing.busy ? 'Stop' : 'Play'}
        </button>
        <button type="button" onClick={saveWav}>
          Save as WAV
        </button>
      </>
    );
  }

  return (
    <>
      {sound && (
        <>
          <Plot summary={sound.summary} label="The sound that the model gives" />
          <p class="try-note">
            {Number((length / rate).toPrecision(3))} s at {rate} Hz.
            {!knownRate && ' That rate is a guess, since no file states it.'}
            {sound.peak > 1 && ` It peaks at ${sound.peak.toPrecision(3)}, so it is turned down to 1.`}
          </p>
        </>
      )}
      <LateStatus work={work} doing="Plotting" failed="There is no sound" retry={work.retry} />
      <div class="row try-fields">
        {sound && controlsFor(sound.samples)}
        <RateField value={rate} onChange={setRate} />
        {field}
      </div>
      {playing.error && <LateStatus work={playing} doing="Playing" failed="The sound did not play" />}
      <LateStatus work={saving} doing="Saving" failed="The sound was not saved" />
    </>
  );
}
