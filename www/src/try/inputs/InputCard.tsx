import { useEffect, useState } from 'preact/hooks';
import { Segmented } from '../../ui/Segmented.tsx';
import { Failure } from '../../ui/Status.tsx';
import { useWork } from '../../ui/work.ts';
import { Canvas } from '../Canvas.tsx';
import { NumberField } from '../fields.tsx';
import { LateStatus } from '../LateStatus.tsx';
import { Plot } from '../Plot.tsx';
import { TensorCard } from '../TensorCard.tsx';
import { type Choice, kindOfFile, kindsFor, type Prepared, sizeLabels, withFile } from './choice.ts';
import { prepare, type Setup } from './prepare.ts';
import { AudioFields, FilePicker, ImageFields, TextField } from './Settings.tsx';

interface Props extends Setup {
  /** The input whose file or text fills this one too. */
  filledBy?: string;
  onChange(choice: Choice): void;
  onSize(name: string, size: number | undefined): void;
  /** Gets the inputs that this one fills. */
  onFill(names: string[]): void;
}

function Preview({ prepared: { picture, waveform, tokens, notes } }: { prepared: Prepared }) {
  return (
    <>
      {picture && (
        <div class="try-picture small">
          <Canvas pixels={picture.pixels} label="The image as the model gets it" />
        </div>
      )}
      {waveform && <Plot summary={waveform} label="The sound as the model gets it" />}
      {tokens && (
        <ol class="try-tokens" aria-label="Tokens">
          {tokens.shown.map((token, position) => (
            <li key={position}>{token}</li>
          ))}
          {tokens.count > tokens.shown.length && <li>…</li>}
        </ol>
      )}
      {notes.length > 0 && <p class="try-note">{notes.join(' ')}</p>}
    </>
  );
}

export function InputCard({ filledBy, onChange, onSize, onFill, ...setup }: Props) {
  const { input, inputs, choice, sizes } = setup;
  const { kind } = choice;
  const kinds = kindsFor(input);
  const work = useWork<Prepared>();
  const [refusal, setRefusal] = useState<Error>();
  function startPreparing() {
    setRefusal(undefined);
    work.start(({ signal }) => prepare(setup, signal));
  }
  useEffect(startPreparing, [choice, sizes, inputs]);
  const filled = work.result?.feeds.map(([name]) => name) ?? [];
  useEffect(() => onFill(filled), [JSON.stringify(filled)]);

  function take([file]: File[]) {
    if (!file) return;
    const kind = kindOfFile(file);
    if (kind && kinds[kind]) return onChange(withFile(choice, kind, file));
    const others = [kinds.image && 'an image', kinds.text && 'a tokenizer.json', kinds.audio && 'an audio file'];
    const suited = [...others.filter(Boolean), 'a .npy or .npz file'].join(' or ');
    setRefusal(new Error(`Drop ${suited} on ${input.name}. To open another model, drop it outside the cards.`));
  }

  const settings = { input, choice, onChange };
  return (
    <TensorCard side="Input" {...input} onFiles={take}>
      <Segmented
        label={`Values of ${input.name}`}
        choices={kinds}
        value={kind}
        onChange={(kind) => onChange({ ...choice, kind })}
      />
      {kind === 'example' && filledBy !== undefined && <p class="try-note">Filled along with {filledBy}.</p>}
      <FilePicker {...settings} />
      {kind === 'text' && <TextField {...settings} />}
      <div class="row try-fields">
        {kind === 'image' && <ImageFields {...settings} />}
        {kind === 'audio' && <AudioFields {...settings} />}
        {Array.from(sizeLabels(input, kind), ([name, label]) => (
          <NumberField
            key={name}
            label={label}
            min={1}
            placeholder="Auto"
            value={sizes.get(name)}
            onChange={(size) => onSize(name, size)}
          />
        ))}
      </div>
      {kind === 'random' && <p class="try-note">Each run draws new values.</p>}
      {refusal && <Failure title="This file does not suit the input" error={refusal} />}
      {work.result && <Preview prepared={work.result} />}
      <LateStatus work={work} doing="Preparing" failed="This input cannot be used" retry={startPreparing} />
    </TensorCard>
  );
}
